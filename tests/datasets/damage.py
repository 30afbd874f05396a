"""What happens to files: they are cut short, and bytes change, go missing or creep in."""

from hypothesis import strategies as st

_EDIT = st.tuples(
    st.sampled_from(["cut", "overwrite", "overwrite", "flip", "flip", "delete", "insert"]),
    st.one_of(st.integers(0, 200), st.integers(-200, -1), st.integers(0, 2**20)),
    st.one_of(
        st.binary(min_size=1, max_size=4), st.sampled_from([b"\xff" * 4, b"\0" * 8, b'"', b"\n"])
    ),
)
DAMAGE = st.lists(_EDIT, min_size=1, max_size=3)


def damaged(content, edits):
    content = bytearray(content)
    for kind, place, noise in edits:
        at = place % max(len(content), 1)
        if kind == "cut":
            del content[at:]
        elif kind == "flip" and content:
            content[at] ^= 1 << noise[0] % 8
        else:
            end = at if kind == "insert" else at + len(noise)
            content[at:end] = b"" if kind == "delete" else noise
    return bytes(content)
