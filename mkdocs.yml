site_name: ironsketch
theme:
  name: material
  font: false
nav:
  - Start: index.md
  - Jobs:
      - Replace a spam filter: spam.md
      - Build a fraud scorecard: fraud.md
      - Gate a model in CI: ci.md
      - Learn from reports: reports.md
      - Python examples: recipes.md
  - Models:
      - Training: training.md
      - Data files: data-files.md
      - Evaluating: evaluating.md
      - Hardening: hardening.md
      - Scorecards: scorecards.md
      - Text: text.md
      - Spectral: spectral.md
      - Sweeps: sweeps.md
  - Attacks:
      - Threats and guarantees: threats.md
      - Audits: audits.md
      - scikit-learn pipelines: pipelines.md
      - Poisoning: poisoning.md
      - The paper's experiment: reproduction.md
  - Shipping:
      - Export: export.md
      - Compiling ahead: deploying.md
      - Clusters: cluster.md
  - Look-up:
      - Reference: reference.md
      - Output fields: outputs.md
      - Model format: model-format.md
      - Limits: limits.md
      - Benchmarks: benchmarks.md
      - How it works: how-it-works.md
      - Architecture: architecture.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_source: false
            show_root_heading: true
            show_root_full_path: false
            heading_level: 3
            merge_init_into_class: true
            inherited_members: true
            docstring_options: {warnings: false}
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets: {check_paths: true}
validation:
  anchors: warn
