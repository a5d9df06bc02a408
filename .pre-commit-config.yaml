# The tools of `make lint`, from the environment that it installs. Run `make lint` once before `pre-commit install`.
repos:
  - repo: local
    hooks:
      - { id: ruff-check, name: ruff check, entry: .venv/bin/ruff check, language: system, types: [python] }
      - { id: ruff-format, name: ruff format, entry: .venv/bin/ruff format --check, language: system, types: [python] }
      - { id: mypy, name: mypy, entry: .venv/bin/mypy, language: system, types: [python], pass_filenames: false }
      - id: lint-imports
        name: import-linter
        entry: .venv/bin/lint-imports
        language: system
        types: [python]
        pass_filenames: false
