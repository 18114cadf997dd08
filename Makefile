# Every target sets up .venv when it is missing or out of date.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: demo lab test test-notebooks test-suite check verify bench docs export allennlp

demo: $(READY)  ## Probe every layer of BERT-base on the sample treebank
	$(BIN)/syntaxprobe demo

# In a container the user is often root, whom Jupyter refuses unless told.
lab: $(READY)  ## Open the explorer notebooks in JupyterLab
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/jupyter lab nbs $$([ "$$(id -u)" != 0 ] || echo --allow-root) \
		--LabApp.default_url=/lab/tree/explore/layers.ipynb

# The two halves run side by side, in processes of one thread: most of the work is too small to share.
test: $(READY)  ## Run the notebooks and the tests
	OMP_NUM_THREADS=1 $(MAKE) --no-print-directory --keep-going --jobs 2 test-notebooks test-suite

# The notebooks get a cache of their own, so that no stored result can stand in for a run.
# One worker imports torch once, and exits without a minute spent tidying a shell for each.
test-notebooks: $(READY)
	cache=$$(mktemp -d) && trap 'rm -rf "$$cache"' EXIT && \
		SYNTAXPROBE_CACHE=$$cache SYNTAXPROBE_QUIET=1 $(BIN)/nbdev-test --n-workers 1

test-suite: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadfile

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
	$(BIN)/python -m benchmarks.linear
	$(BIN)/python -m benchmarks.labelled
	$(BIN)/python -m benchmarks.audit
	$(BIN)/python -m benchmarks.reading
	$(BIN)/python -m benchmarks.chunking
	$(BIN)/python -m benchmarks.pretraining

export: $(READY)  ## Write syntaxprobe/ and README.md from the notebooks
	PATH="$(CURDIR)/$(BIN):$$PATH" bash .ci/generate

docs: $(READY)  ## Build the documentation site in _docs/, and check its links
	bash .ci/with-quarto $(BIN)/python -m scripts.build_docs $(PAGES)

allennlp:  ## Build .venv-allennlp, for ELMo's second back end; it needs Python 3.10
	@bash .ci/build-allennlp

# seqeval has no wheel, and an older pip builds it only when told --use-pep517.
$(READY): settings.ini pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --use-pep517 --constraint constraints.txt --editable '.[dev]'
	touch $@
