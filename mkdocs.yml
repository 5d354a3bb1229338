site_name: ironsketch
theme:
  name: material
  font: false
nav:
  - Start: index.md
  - Recipes: recipes.md
  - Training: training.md
  - Data files: data-files.md
  - Evaluating: evaluating.md
  - Threats and guarantees: threats.md
  - Audits: audits.md
  - scikit-learn pipelines: pipelines.md
  - Hardening: hardening.md
  - Scorecards: scorecards.md
  - Text: text.md
  - Export: export.md
  - Spectral: spectral.md
  - Sweeps: sweeps.md
  - Clusters: cluster.md
  - The paper's experiment: reproduction.md
  - How it works: how-it-works.md
  - Reference: reference.md
  - Model format: model-format.md
  - Limits: limits.md
  - Benchmarks: benchmarks.md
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
