#!/bin/sh
# Constrained decoding: the likeliest next tokens among whole lower-case words of six letters or more.
set -eu
cd "$(dirname "$0")/data"

LC_ALL=C awk '{ print (/^ [a-z]+$/ && length > 6) }' tokens.txt |
    gpu-topk logits.npy -k 3 --mask - --labels tokens.txt --row-labels prompts.txt "$@"
