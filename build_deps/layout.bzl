"""Arranges files as they lie in tf_warp_ops/lib."""

_SourcesInfo = provider(doc = "Our own sources and headers that a target is compiled from.", fields = ["files"])
_LayoutInfo = provider(doc = "Files by their path in the folder.", fields = ["placed"])

def _gather_sources(target, ctx):
    own = getattr(ctx.rule.files, "srcs", []) + getattr(ctx.rule.files, "hdrs", [])
    return [_SourcesInfo(files = depset(
        [] if target.label.workspace_name else [file for file in own if file.is_source],
        transitive = [dep[_SourcesInfo].files for dep in ctx.rule.attr.deps],
    ))]

_sources = aspect(implementation = _gather_sources, attr_aspects = ["deps"])

def _layout(ctx):
    def written(name, text):
        file = ctx.actions.declare_file(ctx.label.name + "." + name)
        ctx.actions.write(file, text)
        return file

    prefix = ctx.attr.folder + "/" if ctx.attr.folder else ""
    placed = {prefix + file.basename: file for file in ctx.files.files}
    placed[prefix + "build.json"] = written("json", ctx.attr.manifest)
    for part in ctx.attr.parts:
        placed.update(part[_LayoutInfo].placed)

    # The libraries are linked in this order. It is a list because json.encode sorts a dict's keys.
    recipe = []
    for library in ctx.attr.sources_of:
        sources = library[_SourcesInfo].files.to_list()
        placed.update({"src/" + file.path: file for file in sources})
        recipe.append((library.label.name, [file.path for file in sources if file.extension == "cc"]))
    if recipe:
        placed["src/libraries.json"] = written("libraries.json", json.encode(recipe))

    # bazel.py copies by this list, whose paths start from Bazel's execution root.
    listing = written("files.json", json.encode({name: file.path for name, file in placed.items()}))
    return [DefaultInfo(files = depset(placed.values() + [listing])), _LayoutInfo(placed = placed)]

layout = rule(
    implementation = _layout,
    attrs = {
        "folder": attr.string(doc = "Where `files` and the manifest go."),
        "files": attr.label_list(),
        "manifest": attr.string(doc = "The text of build.json, which the loader reads before it opens a library."),
        "parts": attr.label_list(providers = [_LayoutInfo]),
        "sources_of": attr.label_list(aspects = [_sources], doc = "Libraries whose sources go into src/, each after those that it calls."),
    },
)
