site_name: rl_coach_lite
site_dir: build/manual
use_directory_urls: false
strict: true
theme:
  name: readthedocs
  highlightjs: false # it would come from the network
hooks: [docs/hooks.py]
exclude_docs: "*.py*"
validation:
  anchors: warn
nav:
  - Home: index.md
  - Guides:
      - hierarchies.md
      - stepwise.md
      - environments.md
      - robots.md
      - worlds.md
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
      - extending/filter.md
      - extending/transform.md
      - extending/goal.md
      - extending/directive.md
      - extending/oracle.md
      - extending/helper.md
      - extending/saver.md
      - extending/data-store.md
  - Reference:
      - command.md
      - presets.md
      - goals.md
      - networks.md
      - checkpoints.md
      - snapshots.md
      - results.md
      - performance.md
  - Development:
      - architecture.md
      - CONTRIBUTING.md
