#!/bin/sh
# Makes the records behind docs/benchmarks.md, then its tables. Run it from the repository's root:
#
#     uv run --group bench benchmarks/run.sh [PROTOCOL ...]
#
# It resumes. After a change of model or source, first delete the records that are to be replaced.
set -eu

if [ $# -eq 0 ]; then
    set -- speed sim-pinch sim-push sim-terminal libero-heldout libero-push libero-arms \
        libero-edits libero-pixels libero-40 metaworld-ml10 metaworld-ml45 metaworld-50 \
        metaworld-generated franka-sim recording-rgbd recording-rgb
fi

for protocol; do
    case $protocol in
        speed) pewam-bench speed --out benchmarks/records/speed.json; continue ;;
        libero-heldout) policies="pewam pewam-terminal geometric replay" ;;
        libero-push | libero-40 | metaworld-ml*) policies="pewam geometric replay" ;;
        franka-sim | libero-pixels | metaworld-generated | recording-*) policies="pewam" ;;
        *) policies="pewam geometric" ;;
    esac
    for policy in $policies; do
        pewam-bench run "$protocol" --policy "$policy" \
            --out "benchmarks/records/$protocol.$policy.jsonl"
    done
done
pewam-bench report --docs docs/benchmarks.md >/dev/null
