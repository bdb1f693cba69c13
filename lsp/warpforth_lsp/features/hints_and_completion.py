"""Hover, inlay hints, completion and signature help."""

from lsprotocol import types
from lsprotocol.types import CompletionItemKind as Kind

from warpforth.ide import completion, hints, hover, signatures
from warpforth.ide.candidates import Candidate, CandidateKind
from warpforth.text import printable
from warpforth_lsp import markup
from warpforth_lsp.document import Document
from warpforth_lsp.positions import code_units
from warpforth_lsp.session import Session

_KINDS = {
    CandidateKind.LOCAL: Kind.Variable,
    CandidateKind.PARAM: Kind.Field,
    CandidateKind.VARIABLE: Kind.Variable,
    CandidateKind.CONSTANT: Kind.Constant,
    CandidateKind.WORD: Kind.Function,
    CandidateKind.BUILT_IN: Kind.Operator,
    CandidateKind.KEYWORD: Kind.Keyword,
    CandidateKind.TYPE: Kind.TypeParameter,
    CandidateKind.LIBRARY: Kind.Module,
    CandidateKind.FILE: Kind.File,
    CandidateKind.FOLDER: Kind.Folder,
    CandidateKind.NOT_INCLUDED: Kind.Function,
    CandidateKind.SNIPPET: Kind.Snippet,
    CandidateKind.FROM_CUDA: Kind.Reference,
}
# Substitutes for a client that knows only the kinds of the protocol's first version.
_OLDER_KINDS = {
    Kind.Constant: Kind.Value,
    Kind.Operator: Kind.Function,
    Kind.TypeParameter: Kind.Class,
    Kind.Folder: Kind.File,
}
_RANKS = {kind: rank for rank, kind in enumerate(CandidateKind)}
# These characters start a dimension or a part of a path. In code they are parts of words, and trigger nothing.
_TRIGGERS = ["[", ",", '"', "/"]


def register(server: Session) -> None:
    @server.request(types.TEXT_DOCUMENT_HOVER)
    def on_hover(document: Document, params: types.HoverParams) -> types.Hover | None:
        found = hover.hover(*document.at(params.position))
        if found is None:
            return None
        sides = (("before", found.before), ("after ", found.after))
        stacks = [f"{side} {picture}" for side, picture in sides if picture]
        formats = server.supports("text_document.hover.content_format")
        contents = markup.render(found.description, formats or [types.MarkupKind.Markdown], stacks=stacks)
        if not formats and isinstance(contents, types.MarkupContent):
            contents = contents.value  # in a hover, a bare string is Markdown
        return types.Hover(contents, document.text.range(found.region))

    @server.request(types.TEXT_DOCUMENT_INLAY_HINT)
    def on_hints(document: Document, params: types.InlayHintParams) -> list[types.InlayHint]:
        found: list[hints.Hint] = []
        for file, region in document.parts.within(document.text.region(params.range)):
            if server.settings.shows_effects:
                found += hints.effect_hints(file, region)
            if server.settings.shows_stacks:
                found += hints.value_hints(file, region)
                found += hints.stack_hints(file, region)
        return [
            types.InlayHint(
                document.text.position(hint.offset),
                markup.clipped(hint.text),
                types.InlayHintKind.Type,
                text_edits=[document.text_edit(hint.edit)]
                if hint.edit and len(hint.text) <= markup.LONGEST_LINE
                else None,
                padding_left=True,
            )
            for hint in sorted(found, key=lambda hint: hint.offset)
        ]

    @server.request(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=_TRIGGERS))
    def on_completion(document: Document, params: types.CompletionParams) -> types.CompletionList | None:
        file, offset = document.at(params.position)
        if params.context and params.context.trigger_character and not completion.is_in_a_type_or_path(file, offset):
            return None
        found = completion.complete(file, offset, document.project)
        if found is None:
            return None
        replaced = document.text.range(found.replaced)
        formats = server.supports("text_document.completion.completion_item.documentation_format")
        takes_snippets = server.supports("text_document.completion.completion_item.snippet_support")
        takes_new_kinds = server.supports("text_document.completion.completion_item_kind.value_set")

        def item(candidate: Candidate) -> types.CompletionItem:
            described, kind = candidate.description, _KINDS[candidate.kind]
            has_prose = described and (described.explanation or described.documentation)
            text = candidate.snippet or candidate.text or candidate.label
            return types.CompletionItem(
                label=candidate.label,
                kind=kind if takes_new_kinds else _OLDER_KINDS.get(kind, kind),
                detail=markup.clipped(described.signature) if described else None,
                documentation=markup.render(described, formats, signature=False) if described and has_prose else None,
                sort_text=f"{_RANKS[candidate.kind]:02}{candidate.label.casefold()}",
                filter_text=candidate.label.split()[0] if candidate.snippet else None,
                insert_text_format=types.InsertTextFormat.Snippet if candidate.snippet else None,
                text_edit=types.TextEdit(replaced, candidate.prefix + text),
                additional_text_edits=[document.text_edit(candidate.extra_edit)] if candidate.extra_edit else None,
            )

        items = [item(each) for each in found.candidates if takes_snippets or not each.snippet]
        return types.CompletionList(found.is_partial, items)

    @server.request(types.TEXT_DOCUMENT_SIGNATURE_HELP, types.SignatureHelpOptions(trigger_characters=[" "]))
    def on_signature(document: Document, params: types.SignatureHelpParams) -> types.SignatureHelp | None:
        found = signatures.signature_at(*document.at(params.position))
        if found is None or len(found.description.signature) > markup.LONGEST_LINE:
            return None
        label, capability = printable(found.description.signature), "text_document.signature_help.signature_information"
        by_offset = server.supports(f"{capability}.parameter_information.label_offset_support")
        inputs = [
            types.ParameterInformation(
                (code_units(label[:start], document.text.encoding), code_units(label[:end], document.text.encoding))
                if by_offset
                else label[start:end]
            )
            for start, end in found.inputs
        ]
        prose = markup.render(found.description, server.supports(f"{capability}.documentation_format"), signature=False)
        return types.SignatureHelp([types.SignatureInformation(label, prose, inputs)], 0, found.active)
