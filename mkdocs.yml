site_name: rl_coach_lite
site_dir: build/manual
use_directory_urls: false
strict: true
theme:
  name: readthedocs
  highlightjs: false # it would come from the network
hooks: [docs/hooks.py]
extra_css: [style.css]
markdown_extensions: [pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_options: { warn_missing_types: false, warn_unknown_params: false, returns_multiple_items: false, returns_named_value: false }
            docstring_section_style: list
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_labels: false
            show_signature_annotations: true
            separate_signature: true
            line_length: 80
exclude_docs: "*.py*"
validation:
  anchors: warn
nav:
  - Home: index.md
  - Guides:
      - hierarchies.md
      - situations.md
      - exploration.md
      - skills.md
      - games.md
      - stepwise.md
      - environments.md
      - robots.md
      - logs.md
      - sensors.md
      - worlds.md
      - values.md
      - reports.md
      - sweeps.md
      - shipping.md
      - distributed.md
      - containers.md
      - from-rl-coach.md
      - from-sb3.md
  - Extending:
      - extending.md
      - extending/agent.md
      - extending/numpy-agent.md
      - extending/data-learner.md
      - extending/filter.md
      - extending/transform.md
      - extending/goal.md
      - extending/directive.md
      - extending/oracle.md
      - extending/helper.md
      - extending/saver.md
      - extending/data-store.md
  - Reference:
      - glossary.md
      - command.md
      - presets.md
      - goals.md
      - networks.md
      - data.md
      - checkpoints.md
      - snapshots.md
      - results.md
      - performance.md
  - Development:
      - architecture.md
      - CONTRIBUTING.md
