"""Read a notebook of any format version, through nbformat. Its stored outputs are never used."""

import warnings
from typing import Any

from pytest_sciscore.artifacts import ArtifactError


def read_notebook(text: str, name: str) -> Any:
    """As version 4. It is not validated: Jupyter runs many a notebook that would fail that."""
    import nbformat

    try:
        with warnings.catch_warnings(action="ignore"):
            library: Any = nbformat
            notebook = library.convert(library.reader.reads(text), 4)
        for cell in notebook.cells:
            cell.source, cell.cell_type = "".join(cell.get("source") or ""), str(cell.cell_type)
            cell.metadata = dict(cell.get("metadata") or {})
    except MemoryError:
        raise
    except Exception as error:  # It raises many types on a damaged file.
        cause = " ".join(str(error).split())[:200]
        raise ArtifactError(f"{name} is not a whole notebook: {cause}. Save it again") from None
    return notebook


def code_cells(text: str, name: str) -> tuple[list[str], list[int]]:
    """Their sources, and the numbers, from 1, of those that are marked as raising."""
    notebook = read_notebook(text, name)
    kernel = (notebook.get("metadata") or {}).get("kernelspec")
    language = str(kernel.get("language") or "python") if isinstance(kernel, dict) else "python"
    if "python" not in language.lower():
        raise ArtifactError(f"{name} is a notebook in {language:.40}, and only Python is run")
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    tags = [str(cell.metadata.get("tags")) for cell in cells]
    sources = ["" if "skip-execution" in tags[at] else cell.source for at, cell in enumerate(cells)]
    return sources, [at for at, own in enumerate(tags, 1) if "raises-exception" in own]
