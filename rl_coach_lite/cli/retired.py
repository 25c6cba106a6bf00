"""RL Coach's flags that have no counterpart, and what to use in their place."""

_DISTRIBUTED = "Use -n N with --redis URL and --store URL, or `coach deploy` for Kubernetes."
_QUIET = "Redirect standard error, which has all progress, or use --json."
_ADVICE = {
    "-f --framework": "Learning is always TensorFlow: leave it out.",
    "-c --use-cpu": "Set CUDA_VISIBLE_DEVICES=-1 to hide the GPUs.",
    "-ew --evaluation-worker": "Set evaluate_every with -cp, or run `coach evaluate` meanwhile.",
    "--play": "Use `coach play -lvl ENV`.",
    "-v --verbosity": _QUIET,
    "-ns --no-summary": _QUIET,
    "-tfv --tf-verbosity": "Set TF_CPP_MIN_LOG_LEVEL.",
    "--nocolor": "Set NO_COLOR=1.",
    "-crf --checkpoint-restore-file": "Use -crd SOURCE@STEP.",
    "-et --environment-type": "Use -lvl with a Gymnasium id, module:Name or file.py:Name.",
    "--print-networks-summary": "Use `coach show PRESET`, or `coach inspect SOURCE` for sizes.",
    "-d --open-dashboard": "Use `coach report RUN`, or -tb.",
    "-onnx --export-onnx-graph": "Use `coach export SOURCE -o DIR`.",
    "-dc --distributed-coach": _DISTRIBUTED,
    "-dcp --distributed-coach-config-path": _DISTRIBUTED,
    "--distributed-coach-run-type": "Use `coach trainer` or `coach rollout-worker`.",
    "--memory-backend-params": "Use --redis URL.",
    "--data-store-params": "Use --store URL.",
    "--dump-worker-logs": "Workers log to their own standard error: use `kubectl logs`.",
}
RETIRED = {flag: advice for flags, advice in _ADVICE.items() for flag in flags.split()}
