"""OntoNotes in the layout of release v12, with made-up text."""

import syntaxprobe as sp


def document(name, words, entity):
    rows = (
        f"{name} 0 {i} {word} NNP * - - - - {'*' if i else entity} -"
        for i, word in enumerate(words)
    )
    return "\n".join([f"#begin document ({name}); part 000", *rows, "", "#end document", ""])


def test_release_v12(tmp_path):
    marked = ["bc/p2.5_a2e/00/p2.5_a2e_0010", "bc/p2.5_a2e/00/p2.5_a2e_0011", "wb/p2.5_c2e/00/c"]
    unmarked = ["wb/sel", "wb/dev_09_c2e", "nw/dev_09_c2e", "nw/p2.5_c2e", "pt/nt", "pt/ot"]
    for split in ("train", "development", "test", "conll-2012-test"):
        texts = {name: ([split, name, "/.", "/?"], "(GPE)") for name in marked}
        texts |= {f"{part}/00/a": (["Oslo"], "*") for part in unmarked}
        texts |= {"tc/ch/00/long": (["Oslo"] * 150, "*"), "wb/x/00/short": (["Hi", split], "*")}
        for name, (words, entity) in texts.items():
            file = tmp_path / "data" / split / "data/english/annotations" / f"{name}.gold_conll"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(document(name, words, entity))
    corpus = sp.load_corpus("ontonotes", data=tmp_path)
    for found, split in zip(corpus.splits.values(), ("train", "development", "conll-2012-test")):
        assert [s.words for s in found] == [*([split, n, ".", "?"] for n in marked), ["Hi", split]]
        assert [s.document for s in found] == [*marked, "wb/x/00/short"]
