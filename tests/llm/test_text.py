"""From the prompt to tokens, and from tokens to the stream."""

import json

import gguf
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import processors

import gguf_vocabulary
import loading
from gguf_file import GgufFile
from tests.llm.models import END, START, VOCABULARY, tokenizer, write

TEXTS = st.text(st.sampled_from("the cat's 2024 \0\r\n\t\u0301ïé日本語🦙\N{REPLACEMENT CHARACTER}"))


def plain(text):
    return tokenizer().encode(text).ids


@pytest.fixture(scope="module", params=["safetensors", "gguf"])
def vocabulary(request, tiny, saved, tmp_path_factory):
    path = tiny.save_gguf(tmp_path_factory.mktemp("gguf") / "tiny.gguf") if request.param == "gguf" else saved
    return loading.load(str(path))[1]


def save_sentence_piece(path, marks=("<unk>", "<s>", "</s>"), *more):
    """Tokens 3 to 258 are the bytes. "bc" outscores "ab", though it comes later. It names no token's number."""
    pieces = {"▁": -9, "a": -9, "b": -9, "c": -9, "ab": -3, "bc": -1, "▁a": -4} | dict.fromkeys(more, -9)
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("llama")
    writer.add_token_list([*marks, *(f"<0x{byte:02X}>" for byte in range(256)), *pieces])
    writer.add_token_scores([0.0] * 259 + list(map(float, pieces.values())))
    kind = gguf.TokenType
    writer.add_token_types([kind.UNKNOWN, *[kind.CONTROL] * 2, *[kind.BYTE] * 256, *[kind.NORMAL] * len(pieces)])
    write(writer)
    return gguf_vocabulary.load(GgufFile(path).metadata)


@pytest.fixture(scope="module")
def sentence_piece(tmp_path_factory):
    return save_sentence_piece(tmp_path_factory.mktemp("gguf") / "vocabulary.gguf")


@given(TEXTS)
def test_any_text_streams_back_in_whole_characters(vocabulary, text):
    assert vocabulary.encode(text) == plain(text)
    assert "".join(vocabulary.stream(plain(text))) == text


@given(st.lists(st.integers(0, VOCABULARY - 1)))
def test_any_tokens_stream_as_they_decode_at_once(vocabulary, tokens):
    assert "".join(vocabulary.stream(tokens)) == tokenizer().decode(tokens)


def test_a_character_comes_with_its_last_byte(vocabulary):
    tokens = iter(plain("🦙") + plain("!"))
    assert len(plain("🦙")) == 4
    assert next(vocabulary.stream(tokens)) == "🦙"
    assert list(tokens) == plain("!")


def test_special_tokens_count_as_typed(vocabulary):
    assert vocabulary.encode("<|start|> the\\n<|end|>") == [START, *plain(" the\\n"), END]
    assert vocabulary.stop_tokens == {END}


def test_chat_leaves_the_prompt_as_text(vocabulary):
    prompt = "{{ 1 + 1 }} <b>&"
    assert vocabulary.encode(prompt, chat=True) == [START, *plain(f"user: {prompt}"), END, START, *plain("assistant:")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_template_in_a_file_of_its_own(folder, encoding):
    (folder / "chat_template.jinja").write_text("¿{{ messages[0].content }}?\r\n", encoding)
    assert loading.load(str(folder))[1].encode("cat", chat=True) == plain("¿cat?")


def test_json_with_a_byte_order_mark(folder):
    for path in folder.glob("*.json"):
        path.write_text(json.dumps(json.loads(path.read_bytes()), ensure_ascii=False), "utf-8-sig")
    assert loading.load(str(folder))[1].encode("naïve") == plain("naïve")


def test_the_opening_token_comes_once_and_the_closing_one_never(folder):
    wrapping = tokenizer().from_str(tokenizer().to_str())
    special = [("<|start|>", START), ("<|end|>", END)]
    wrapping.post_processor = processors.TemplateProcessing("<|start|> $A <|end|>", special_tokens=special)
    wrapping.save(str(folder / "tokenizer.json"))
    vocabulary = loading.load(str(folder))[1]
    assert vocabulary.encode("cat") == vocabulary.encode("<|start|>cat") == [START, *plain("cat")]


def test_another_tokenizer_for_a_gguf_file(tiny, saved, tmp_path):
    path = tiny.save_gguf(tmp_path / "tiny.gguf", lambda writer: writer.add_tokenizer_pre("tekken"))
    assert loading.load(str(path), str(saved))[1].encode("the cat") == plain("the cat")


def test_a_gguf_files_tokenizer_for_another_model(tiny, folder):
    (folder / "tokenizer.json").unlink()
    vocabulary = loading.load(str(folder), str(tiny.save_gguf(folder / "tiny.gguf")))[1]
    assert vocabulary.encode("cat", chat=True) == [START, *plain("user: cat"), END, START, *plain("assistant:")]


def test_sentence_piece_merges_by_score_and_falls_back_on_bytes(sentence_piece):
    pieces = [sentence_piece.tokenizer.id_to_token(token) for token in sentence_piece.encode("abc ab é")]
    assert pieces == ["<s>", "▁a", "bc", "▁", "ab", "▁", "<0xC3>", "<0xA9>"]


@given(TEXTS.filter(lambda text: text and "▁" not in text))
def test_sentence_piece_streams_its_spaces(sentence_piece, text):
    assert "".join(sentence_piece.stream(sentence_piece.encode(text))) == f" {text}"


@given(st.lists(st.sampled_from([b"a", b"\n", b"\xff", b"\x80", b"\xe6\x97", "é".encode(), "🦙".encode(), None])))
def test_a_stray_byte_spoils_nothing_else(sentence_piece, parts):
    """None is the token of a whole piece."""
    whole = sentence_piece.tokenizer.token_to_id("ab")
    tokens = [token for part in parts for token in ([whole] if part is None else (3 + byte for byte in part))]
    expected = b"".join(part or b"ab" for part in parts).decode(errors="replace")
    assert "".join(sentence_piece.stream(tokens)) == expected


@pytest.mark.parametrize(
    ("marks", "start", "end"),
    [(("<unk>", "<s>", "</s>"), 1, 2), (("<unk>", "</s>", "<s>"), 2, 1), (("<unk>", "[A]", "[Z]"), 1, 2)],
)
def test_sentence_piece_starts_and_ends_with_its_usual_tokens(tmp_path, marks, start, end):
    vocabulary = save_sentence_piece(tmp_path / "v.gguf", marks)
    assert (vocabulary.encode("a")[0], vocabulary.stop_tokens) == (start, {end})
    assert (vocabulary.named_tokens["bos_token"], vocabulary.named_tokens["eos_token"]) == (marks[start], marks[end])


@pytest.mark.parametrize("text", ["<|end|>", "<|endoftext|>", "<end_of_turn>", "<|im_end|>", "<|eot_id|>"])
def test_the_end_of_a_turn_stops_the_text_in_either_format(tmp_path, folder, text):
    vocabulary = save_sentence_piece(tmp_path / "v.gguf", ("<unk>", "<s>", "</s>"), "<eos>", text)
    assert (vocabulary.stop_tokens, vocabulary.encode(text)) == ({2, 267}, [1, 267])
    extended = tokenizer().from_str(tokenizer().to_str())
    extended.add_special_tokens([text])
    extended.add_tokens(["</s>"])  # as in HTML
    extended.save(str(folder / "tokenizer.json"))
    (folder / "generation_config.json").write_text('{"eos_token_id": 7}')
    assert loading.load(str(folder))[1].stop_tokens == {7, END, extended.token_to_id(text)}
