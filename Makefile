# Every target sets up .venv when it is missing or out of date.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
DATA := $(or $(SYNTAXPROBE_SHARED),../shared)/data

.PHONY: demo lab quick test test-notebooks test-suite check verify bench cuda docs export allennlp
.PHONY: test-paper test-wheel test-git dist

demo: $(READY)  ## Probe every layer of BERT-base on the sample treebank
	$(BIN)/syntaxprobe demo

# In a container the user is often root, whom Jupyter refuses unless told.
lab: $(READY)  ## Open the explorer notebooks in JupyterLab
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/jupyter lab nbs $$([ "$$(id -u)" != 0 ] || echo --allow-root) \
		--LabApp.default_url=/lab/tree/explore/layers.ipynb

quick: $(READY)  ## Run the tests that are not marked slow, in under a minute
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile -m 'not slow and not verify'

# The two halves run side by side, in processes of one thread: most of the work is too small to share.
# The tests start many processes, which would each compile the package where Python keeps no bytecode.
test: $(READY)  ## Run the notebooks and the tests
	$(BIN)/python -m compileall -q syntaxprobe testkit
	OMP_NUM_THREADS=1 $(MAKE) --no-print-directory --keep-going --jobs 2 test-notebooks test-suite

# The notebooks get a cache of their own, so that no stored result can stand in for a run.
# One worker imports torch once, and exits without a minute spent tidying a shell for each.
test-notebooks: $(READY)
	cache=$$(mktemp -d) && trap 'rm -rf "$$cache"' EXIT && \
		SYNTAXPROBE_CACHE=$$cache SYNTAXPROBE_QUIET=1 $(BIN)/nbdev-test --n-workers 1

test-suite: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# Without a folder of corpora, they are downloaded.
test-paper: $(READY)  ## Run all of Swayamdipta et al.'s experiments at a tiny size
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
		SYNTAXPROBE_CACHE=$$scratch/cache $(BIN)/syntaxprobe reproduce shallow-syntax --preset tiny \
		$(if $(wildcard $(DATA)),--data $(DATA)) --out $$scratch/run

test-wheel: dist  ## Install the wheel in a new environment, and run demo, parse and chunk there
	$(BIN)/python -m scripts.check_install dist/*.whl

test-git: $(READY)  ## The same, installed from the last commit by its git+file:// URL
	$(BIN)/python -m scripts.check_install "git+file://$(CURDIR)"

dist: $(READY)  ## Build the sdist, and the wheel from it, in dist/; check what they hold
	rm -rf dist
	$(BIN)/python -m build --quiet
	$(BIN)/python -m scripts.check_contents dist

check: $(READY)  ## Lint, check types, and check that generated files match the notebooks
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PATH="$(CURDIR)/$(BIN):$$PATH" bash .ci/check-generated

verify: $(READY)  ## Check quality on real models and corpora, every moment of the faults, and an install
	$(BIN)/pytest -m verify -s
	$(MAKE) --no-print-directory test-git

# CODE_2019 is your own checkout of john-hewitt/structural-probes, outside this repository.
bench: $(READY) allennlp  ## Measure speed and memory; run it on a quiet machine
	$(BIN)/python -m benchmarks.release
	$(BIN)/python -m benchmarks.peers $(if $(CODE_2019),--code-2019 $(CODE_2019))
	$(BIN)/python -m benchmarks.large --model HuggingFaceTB/SmolLM2-1.7B-Instruct \
		--max-train 1000 --max-eval 200
	$(BIN)/python -m benchmarks.large
	$(BIN)/python -m benchmarks.judging
	$(BIN)/python -m benchmarks.elmo
	$(BIN)/python -m benchmarks.pretraining --steps 20
	$(BIN)/python -m benchmarks.chunking
	$(BIN)/python -m benchmarks.reading
	$(BIN)/python -m benchmarks.explorer
	$(BIN)/python -m benchmarks.drawing
	$(BIN)/python -m benchmarks.scaling --stride 2
	$(BIN)/python -m benchmarks.startup

# The benchmarks come first, since they refuse a machine that has no GPU.
cuda: $(READY)  ## Measure the main jobs on a GPU, and test that each agrees with the CPU
	$(BIN)/python -m benchmarks.cuda
	$(BIN)/python -m benchmarks.large --max-train 4000 --max-eval 1000 --cap 16
	$(BIN)/pytest tests/core/test_gpu.py

export: $(READY)  ## Write syntaxprobe/ and README.md from the notebooks
	PATH="$(CURDIR)/$(BIN):$$PATH" bash .ci/generate

docs: $(READY)  ## Build the documentation site in _docs/, and check its links
	bash .ci/with-quarto $(BIN)/python -m scripts.build_docs $(PAGES)

allennlp:  ## Build .venv-allennlp, for ELMo's second back end; it needs Python 3.10
	@bash .ci/build-allennlp

# seqeval has no wheel, and an older pip builds it only when told --use-pep517.
$(READY): settings.ini setup.py pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --use-pep517 --constraint constraints.txt --editable '.[dev]'
	touch $@
