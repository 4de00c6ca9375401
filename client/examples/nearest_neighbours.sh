#!/bin/sh
# Search: the three sentences nearest to each query, with their ids, unless their similarity is below 0.36.
set -eu
cd "$(dirname "$0")/data"

gpu-topk scores.npy -k 3 --threshold 0.36 --ids sentence_ids.txt \
    --labels sentences.txt --row-labels queries.txt "$@"
