"""Builds the tokenizer that a GGUF file's metadata describes, from the parts in `tokenizers`."""

from gguf import TokenType
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from errors import UserError
from settings import Settings
from vocabulary import END_MARKERS, END_MARKERS_IF_SPECIAL, Vocabulary

_ADVICE = "name the original model's tokenizer with --tokenizer"
_SPACE = "\N{LOWER ONE EIGHTH BLOCK}"
# SentencePiece's own tokens, with their usual numbers, for a file that names none.
_DEFAULT_SPECIAL_TOKENS = {"unknown": ("<unk>", 0), "bos": ("<s>", 1), "eos": ("</s>", 2)}

_GPT2_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+"
    r"|\s+(?!\S)|\s+"
)
_LLAMA3 = ("llama-bpe", "llama3", "llama-v3")
_QWEN2 = ("qwen2", "deepseek-r1-qwen")
# The patterns that split a text, one after another, before any merging. A file holds only the name.
_PRE_TOKENIZERS = {
    **dict.fromkeys(("gpt-2", "gpt2"), (_GPT2_WORDS,)),
    **dict.fromkeys(("smollm", "starcoder", "refact"), (r"\p{N}", _GPT2_WORDS)),
    **dict.fromkeys(_LLAMA3, (_LLAMA3_WORDS,)),
    **dict.fromkeys(_QWEN2, (_LLAMA3_WORDS.replace(r"\p{N}{1,3}", r"\p{N}"),)),
    "default": (r"[\p{P}$+<=>^~|]+", _GPT2_WORDS, r"\p{N}+", "[0-9]{3}"),
}


def load(metadata: Settings) -> Vocabulary:
    kind = metadata.get("tokenizer.ggml.model", str, "")
    if kind not in ("gpt2", "llama"):
        raise metadata.error_about("tokenizer.ggml.model", f"only 'gpt2' or 'llama' is supported: {_ADVICE}")
    tokens, types = _tokens(metadata)
    named = {name: _special_token(metadata, name, tokens) for name in ("bos", "eos", "unknown")}
    texts = {f"{name[:3]}_token": tokens[token] for name, token in named.items() if token is not None}
    tokenizer = _byte_level(metadata, tokens, types) if kind == "gpt2" else _sentence_piece(metadata, tokens, types)
    tokenizer.add_tokens(
        [
            AddedToken(text, normalized=False, special=type_ != TokenType.USER_DEFINED)
            for text, type_ in zip(tokens, types, strict=True)
            if type_ in (TokenType.CONTROL, TokenType.UNKNOWN, TokenType.USER_DEFINED)
        ]
    )
    adds_bos_by_default = kind == "llama" or metadata.values.get("tokenizer.ggml.pre") in _LLAMA3
    adds_bos = metadata.get("tokenizer.ggml.add_bos_token", bool, adds_bos_by_default)
    start_tokens = [named["bos"]] if adds_bos and named["bos"] is not None else []
    return Vocabulary(
        tokenizer, start_tokens, stop_tokens(metadata), metadata.get("tokenizer.chat_template", str, ""), texts
    )


def stop_tokens(metadata: Settings) -> frozenset[int]:
    """The tokens that end a text, according to the metadata."""
    keys = (f"tokenizer.ggml.{name}_token_id" for name in ("eos", "eot", "eom"))
    found = {metadata.get(key, int) for key in keys if key in metadata}
    if "tokenizer.ggml.tokens" in metadata:
        tokens, types = _tokens(metadata)
        ends = END_MARKERS | END_MARKERS_IF_SPECIAL
        found |= {n for n, text in enumerate(tokens) if text in ends and types[n] == TokenType.CONTROL}
        if (end := _special_token(metadata, "eos", tokens)) is not None:
            found.add(end)
    return frozenset(found)


def _tokens(metadata: Settings) -> tuple[list[str], list[int]]:
    """Each token's text and type. Tokens that start or end a text are marked special, which converters often omit."""
    tokens = metadata.items("tokenizer.ggml.tokens", str)
    types: list[int] = [TokenType.NORMAL] * len(tokens)
    if "tokenizer.ggml.token_type" in metadata:
        types = metadata.items("tokenizer.ggml.token_type", int, len(tokens))
    is_sentence_piece = metadata.values.get("tokenizer.ggml.model") == "llama"
    bos_and_eos = {_special_token(metadata, name, tokens) for name in ("bos", "eos") if is_sentence_piece}
    return tokens, [
        TokenType.CONTROL if n in bos_and_eos or tokens[n] in END_MARKERS else each for n, each in enumerate(types)
    ]


def _special_token(metadata: Settings, name: str, tokens: list[str]) -> int | None:
    """The number of the token "bos", "eos" or "unknown", if there is one."""
    if (key := f"tokenizer.ggml.{name}_token_id") not in metadata:
        text, usual = _DEFAULT_SPECIAL_TOKENS[name]
        if metadata.values.get("tokenizer.ggml.model") != "llama" or usual >= len(tokens):
            return None
        return tokens.index(text) if text in tokens else usual
    if not 0 <= (token := metadata.get(key, int)) < len(tokens):
        raise metadata.error_about(key, f"there are {len(tokens):,} tokens")
    return token


def _byte_level(metadata: Settings, tokens: list[str], types: list[int]) -> Tokenizer:
    if (pre_tokenizer := metadata.get("tokenizer.ggml.pre", str, "")) not in _PRE_TOKENIZERS:
        raise metadata.error_about("tokenizer.ggml.pre", f"only {', '.join(_PRE_TOKENIZERS)} are supported: {_ADVICE}")
    listed = metadata.items("tokenizer.ggml.merges", str) if "tokenizer.ggml.merges" in metadata else []
    if not listed and len(tokens) > 512:  # more than bytes and special tokens, which need none
        raise metadata.error_about("tokenizer.ggml.merges", f"the tokenizer needs them: {_ADVICE}")
    # An unused token only pads the vocabulary to the size of the embedding, and has no text.
    ids = {text: token for token, text in enumerate(tokens) if types[token] != TokenType.UNUSED}
    merges = [merge.partition(" ")[::2] for merge in listed]
    if bad := next(((a, b) for a, b in merges if a not in ids or b not in ids or a + b not in ids), None):
        raise UserError(f"{metadata.path}: the merge {' '.join(bad)!r} needs a token that the vocabulary lacks")
    tokenizer = Tokenizer(models.BPE(ids, merges, ignore_merges=pre_tokenizer in _LLAMA3))
    if pre_tokenizer in _QWEN2:
        tokenizer.normalizer = normalizers.NFC()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            *(pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in _PRE_TOKENIZERS[pre_tokenizer]),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def _sentence_piece(metadata: Settings, tokens: list[str], types: list[int]) -> Tokenizer:
    """SentencePiece as BPE. It joins the neighbours that make the best-scored token, so the scores order the merges."""
    scores = metadata.items("tokenizer.ggml.scores", float, len(tokens))
    pieces = {
        text: score for text, score, type_ in zip(tokens, scores, types, strict=True) if type_ == TokenType.NORMAL
    }
    merges = [
        (text[:cut], text[cut:])
        for text in sorted(pieces, key=lambda text: -pieces[text])
        for cut in range(1, len(text))
        if text[:cut] in pieces and text[cut:] in pieces
    ]
    unknown = tokens[types.index(TokenType.UNKNOWN)] if TokenType.UNKNOWN in types else None
    ids = {text: token for token, text in enumerate(tokens)}
    tokenizer = Tokenizer(models.BPE(ids, merges, unk_token=unknown, fuse_unk=True, byte_fallback=True))
    prefix = [normalizers.Prepend(_SPACE)] if metadata.get("tokenizer.ggml.add_space_prefix", bool, True) else []
    tokenizer.normalizer = normalizers.Sequence([*prefix, normalizers.Replace(" ", _SPACE)])
    tokenizer.decoder = decoders.Sequence([decoders.Replace(_SPACE, " "), decoders.ByteFallback(), decoders.Fuse()])
    return tokenizer
