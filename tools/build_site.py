"""Builds the manual as a site in FOLDER/site, and fails on any warning: `python -m tools.build_site [FOLDER]`.

The pages are written to be read in the repository, so they link to its files. On the site, the README is the home page,
each such file gets a page that shows it, and each public module gets a page of its docstrings.
"""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"
PUBLIC_MEMBERS = {
    "Canvas": "size channels frames dtype bgr min_value full_scale clamp require_flat",
    "Draws": "value vector per_channel unit integer noise_key observe",
    "Move": "window",
    "Operator": "lower valid_on_arrays",
    "Resize": "between",
    "TargetView": "boxes labels keypoints masks mask foreground has_coarse_mask labelled_point",
    "Plan": "__call__ batch replay invert explain warm split",
    "EpochSampler": "set_epoch",
    "CocoDataset": "classes category_ids image_ids overrides extras flip_pairs",
    "YoloDataset": "classes overrides extras flip_pairs",
    "NV12": "from_buffer",
    "P010": "from_buffer",
}
"""Classes have further members for augcfg's own use."""
NEVER_CONSTRUCTED = "Canvas", "Draws", "Plan", "TargetView"
"""augcfg makes these, so their constructors are not shown."""


def page_for(file: Path) -> Path:
    """The place on the site of a file of the repository."""
    if file == ROOT / "README.md":
        return Path("index.md")
    if file.is_relative_to(ROOT / "augcfg"):
        return Path("api", module_name(file) + ".md")
    if file.is_relative_to(DOCS) and file.suffix != ".py":
        return file.relative_to(DOCS)
    return Path("files", file.relative_to(ROOT).with_suffix(".md"))


def module_name(file: Path) -> str:
    return ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def api_page(file: Path) -> str:
    module, tree = module_name(file), ast.parse(file.read_text("utf-8"))
    (names,) = [ast.literal_eval(node.value) for node in tree.body if ast.unparse(node).startswith("__all__ =")]
    lines = [f"# {module}", ast.get_docstring(tree)]
    for name in sorted(set(names) - {"datasets", "ops"}, key=lambda name: (name[0].isupper(), name)):
        options = {"members": PUBLIC_MEMBERS.get(name, "").split(), "inherited_members": name in PUBLIC_MEMBERS}
        options["merge_init_into_class"] = name not in NEVER_CONSTRUCTED
        lines.append(f"::: {module}.{name}\n    options: {json.dumps(options)}")
    return "\n\n".join(lines) + "\n"


def listing(file: Path) -> str:
    language = {".py": "python", ".yaml": "yaml"}[file.suffix]
    return f"# {file.relative_to(ROOT).as_posix()}\n\n```{language}\n{file.read_text('utf-8')}```\n"


def gather(file: Path, pages: Path) -> None:
    """Writes the file's page, and those of all that it links to."""
    page = pages / page_for(file)
    if page.exists():
        return
    page.parent.mkdir(parents=True, exist_ok=True)
    page.touch()

    def relink(link: re.Match[str]) -> str:
        target = (file.parent / link[1]).resolve()
        gather(target, pages)
        return "](" + Path(os.path.relpath(pages / page_for(target), page.parent)).as_posix()

    if file.suffix == ".md":
        page.write_text(re.sub(r"\]\(([\w./-]+\.\w+)(?=[#)])", relink, file.read_text("utf-8")), "utf-8")
    elif page.suffix == ".md":
        page.write_text(api_page(file) if file.is_relative_to(ROOT / "augcfg") else listing(file), "utf-8")
    else:
        shutil.copyfile(file, page)


def build(folder: Path) -> int:
    shutil.rmtree(folder / "pages", ignore_errors=True)
    for file in ROOT / "README.md", DOCS / "site.css":
        gather(file, folder / "pages")
    config = shutil.copy(DOCS / "zensical.toml", folder)
    command = sys.executable, "-m", "zensical", "build", "--strict", "--clean", "--config-file", config
    return subprocess.run(command, cwd=ROOT, check=False).returncode


if __name__ == "__main__":
    sys.exit(build(Path(sys.argv[1] if sys.argv[1:] else ROOT / "build" / "manual").resolve()))
