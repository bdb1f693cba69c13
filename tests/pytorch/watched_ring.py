"""Runs the ring's example, and has each rank print the bytes of keys and values that it touched, and its scores."""

import json
from unittest import mock

from torch import distributed

import ring_prefill
from warpforth import ops

ring_attention, attention, transfer = ring_prefill.ring_attention, ops.attention, distributed.batch_isend_irecv


def watched(q, k, v, shares):
    tensors, scores = [], []  # the tensors are kept, so that no storage's address is used twice

    def attend(q, k, v, causal=False, **options):
        tensors.extend([k, v])
        scores.append(q.shape[2] * (k.shape[2] + 1) // 2 if causal else q.shape[2] * k.shape[2])
        return attention(q, k, v, causal=causal, **options)

    def exchange(transfers):
        tensors.extend(each.tensor for each in transfers)
        return transfer(transfers)

    with mock.patch.object(ops, "attention", attend), mock.patch.object(distributed, "batch_isend_irecv", exchange):
        result = ring_attention(q, k, v, shares)
    held = sum({each.untyped_storage().data_ptr(): each.untyped_storage().nbytes() for each in tensors}.values())
    print(json.dumps({"own": k.nbytes + v.nbytes, "held": held, "scores": sum(scores)}) + "\n", end="", flush=True)
    return result


if __name__ == "__main__":
    ring_prefill.ring_attention = watched
    ring_prefill.main()
