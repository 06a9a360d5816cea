"""Around a language model: rotary embeddings, and samplers, which give probabilities or take noise as an input."""

from benchmarks.pipelines.catalogue import Input, from_torch, integers, normal, uniform

_VOCABULARY = 32_000
_LOGITS = {"logits": Input(("batch", _VOCABULARY), lambda rng, shape: 3 * normal(rng, shape))}
_BATCHES = {"batch": 3}, {"batch": 8}


@from_torch(
    {"query": Input(("batch", 16, "length", 64)), "positions": Input(("batch", "length"), integers(4096))},
    ({"batch": 2, "length": 7}, {"batch": 1, "length": 512}),
    tolerance=2e-4,  # an angle of 4,096 has an error of that size, if a frequency differs by one step
)
def rotary_product(torch, query, positions):
    frequencies = 1 / 10_000 ** (torch.arange(0, 64, 2).float() / 64)
    spread = frequencies[None, :, None].expand(positions.shape[0], -1, 1)
    angles = (spread @ positions[:, None, :].float()).transpose(1, 2)
    angles = torch.cat([angles, angles], -1)
    turned = torch.cat([-query[..., 32:], query[..., :32]], -1)
    return query * angles.cos().unsqueeze(1) + turned * angles.sin().unsqueeze(1)


@from_torch(_LOGITS, _BATCHES)
def top_k_filter(torch, logits):
    scores = logits / 0.8
    least = torch.topk(scores, 50).values[..., -1, None]
    return scores.masked_fill(scores < least, -float("inf")).softmax(-1)


@from_torch({**_LOGITS, "noise": Input(("batch", 50), uniform)}, _BATCHES)
def top_k_sampler(torch, logits, noise):
    best, tokens = torch.topk(logits / 0.8, 50)
    return tokens.gather(-1, (best.softmax(-1) / -noise.log()).argmax(-1, keepdim=True))


@from_torch({"logits": Input(("batch", _VOCABULARY), lambda rng, shape: 5 * normal(rng, shape))}, _BATCHES)
def top_p_filter(torch, logits):
    """The nucleus has tens of tokens. With thousands, the rounding of ONNX Runtime's running sum moves its end."""
    ordered, tokens = torch.sort(logits, descending=True)
    shares = ordered.softmax(-1)
    is_late = shares.cumsum(-1) - shares > 0.9
    return logits.masked_fill(is_late.scatter(1, tokens, is_late), -float("inf")).softmax(-1)


@from_torch(
    {**_LOGITS, "seen": Input(("batch", "length"), integers(_VOCABULARY))},
    ({"batch": 3, "length": 17}, {"batch": 8, "length": 512}),
)
def repetition_penalty(torch, logits, seen):
    scores = logits.gather(1, seen)
    penalised = logits.scatter(1, seen, torch.where(scores < 0, scores * 1.2, scores / 1.2))
    return (penalised / 0.8).softmax(-1)
