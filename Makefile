# Every target sets up .venv when it is missing or out of date.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo lab test check verify bench docs export allennlp

demo: $(READY)  ## Probe every layer of BERT-base on the sample treebank
	$(BIN)/syntaxprobe demo

# In a container the user is often root, whom Jupyter refuses unless told.
lab: $(READY)  ## Open the explorer notebooks in JupyterLab
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/jupyter lab nbs $$([ "$$(id -u)" != 0 ] || echo --allow-root) \
		--LabApp.default_url=/lab/tree/explore/layers.ipynb

# The notebooks get a cache of their own, so that no stored result can stand in for a run.
# One worker imports torch once, and exits without a minute spent tidying a shell for each.
test: $(READY)  ## Run the notebooks and the tests
	cache=$$(mktemp -d) && trap 'rm -rf "$$cache"' EXIT && \
		SYNTAXPROBE_CACHE=$$cache SYNTAXPROBE_QUIET=1 $(BIN)/nbdev-test --n-workers 1
	$(BIN)/pytest

check: $(READY)  ## Lint, check types, and check that generated files match the notebooks
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PATH="$(CURDIR)/$(BIN):$$PATH" bash .ci/check-generated

verify: $(READY)  ## Check quality on real models and corpora
	$(BIN)/pytest -m verify -s

bench: $(READY) allennlp  ## Measure speed and memory; run it on a quiet machine
	$(BIN)/python -m benchmarks.probing
	$(BIN)/python -m benchmarks.explorer
	$(BIN)/python -m benchmarks.drawing
	$(BIN)/python -m benchmarks.elmo

export: $(READY)  ## Write syntaxprobe/ and README.md from the notebooks
	PATH="$(CURDIR)/$(BIN):$$PATH" bash .ci/generate

docs: $(READY)  ## Build the documentation site in _docs/, and check its links
	bash .ci/with-quarto $(BIN)/python -m scripts.build_docs $(PAGES)

allennlp:  ## Build .venv-allennlp, for ELMo's second back end; it needs Python 3.10
	@bash .ci/build-allennlp

$(READY): settings.ini pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
