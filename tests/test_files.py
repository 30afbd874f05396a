"""A file is replaced whole or not at all."""

import os

import pytest

from snnkit._files import replacing


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failure_keeps_the_old_file_and_leaves_no_draft(tmp_path, failure):
    path = tmp_path / "work"
    path.write_text("old")
    with pytest.raises(failure), replacing(path) as draft:
        draft.write_text("half")
        raise failure
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


@pytest.mark.skipif(os.name == "nt", reason="Windows has other links and permissions.")
def test_links_and_permissions_are_kept(tmp_path):
    path, link = tmp_path / "work", tmp_path / "link"
    path.touch(mode=0o600)
    link.symlink_to(path)
    with replacing(link) as draft:
        draft.write_text("new")
    assert link.is_symlink() and path.read_text() == "new" and path.stat().st_mode & 0o777 == 0o600


def test_missing_folders_are_made_and_a_folder_is_not_replaced(tmp_path):
    with replacing(tmp_path / "new" / "work") as draft:
        draft.write_text("new")
    with pytest.raises(IsADirectoryError, match="is a folder"), replacing(tmp_path / "new"):
        pass
    assert (tmp_path / "new" / "work").read_text() == "new"
