"""A new word needs a test that runs it."""

import ast
from pathlib import Path

from warpforth.words import VOCABULARY


def test_every_built_in_word_is_in_a_kernel_test():
    trees = (ast.parse(path.read_text("utf-8")) for path in Path(__file__).parent.rglob("test_*.py"))
    nodes = [node for tree in trees for node in ast.walk(tree)]
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    texts = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
    used = {token for text in texts if isinstance(text, str) for token in text.split()}
    assert [word.name for word in VOCABULARY.values() if word.name not in used] == []
