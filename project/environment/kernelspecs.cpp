#include "project/environment/kernelspecs.hpp"

#include "base/io/listing.hpp"
#include "base/io/sha256.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

constexpr const char* kernelspec_file = "kernel.json";

/// The document with the checksum of its name and of all else in it.
Json with_kernel_checksum(Json document, const std::string& name) {
    Json metadata = document["metadata"];
    Json own = metadata["lockstep"];
    const auto set = [&](const std::string& checksum) {
        document.set("metadata", metadata.set("lockstep", own.set("checksum", checksum)));
    };
    set(name);
    set(Sha256::of(document.dump(Json::Layout::compact)).hex().substr(0, 16));
    return document;
}

FoundKernel read_kernel(const fs::path& folder) {
    const std::string name = to_lower(folder.filename().string());
    try {
        const Json document = Json::parse(read_file(folder / kernelspec_file));
        const Json& own = document["metadata"]["lockstep"];
        return {name, folder, own.at("project").as_string(), own.at("target").as_string(),
                with_kernel_checksum(document, name) != document};
    } catch (const Error&) {
        return {.name = name, .folder = folder};
    }
}

} // namespace

fs::path kernels_folder(const Variables& variables) {
    for (const auto& [name, rest] :
         {std::pair{"JUPYTER_DATA_DIR", "kernels"}, std::pair{"XDG_DATA_HOME", "jupyter/kernels"},
          std::pair{"HOME", ".local/share/jupyter/kernels"}}) {
        if (const std::string folder = variable(variables, name); !folder.empty()) {
            return fs::absolute(folder) / rest;
        }
    }
    throw Error(ErrorCode::not_found, "cannot tell where Jupyter keeps your kernels",
                {"`HOME` is not set"}, "set `HOME` or `JUPYTER_DATA_DIR`");
}

std::vector<FoundKernel> find_kernels(const fs::path& kernels) {
    std::vector<FoundKernel> found;
    for (const std::string& name : names_in(kernels)) {
        const fs::path file = kernels / name / kernelspec_file;
        if (path_exists(file) || !symlink_target(file).empty()) {
            found.push_back(read_kernel(kernels / name));
        }
    }
    return found;
}

std::string render_kernelspec(const Kernelspec& spec) {
    for (const std::string& word : spec.command) {
        if (printable(word) != word) {
            throw Error(ErrorCode::unsupported, fmt::format("Jupyter cannot be given `{}`", word),
                        {"a kernel's command must be text in UTF-8"}, "rename that folder");
        }
    }
    Json::Object variables;
    for (const auto& [name, value] : spec.variables) {
        // Jupyter expands `$NAME` in these.
        variables.emplace_back(name, replace_all(value, "$", "$$"));
    }
    const Json own = Json::Object{{"project", spec.project}, {"target", spec.target}};
    const Json document =
        Json::Object{{"argv", spec.command},
                     {"display_name", spec.display_name},
                     {"language", "python"},
                     {"env", variables},
                     {"metadata", Json::Object{{"debugger", true}, {"lockstep", own}}}};
    return with_kernel_checksum(document, spec.name).dump() + '\n';
}

void write_kernelspec(const fs::path& folder, std::string_view text) {
    make_directories(folder);
    write_file_atomically(folder / kernelspec_file, text);
}

void remove_kernelspec(const fs::path& folder) {
    remove_tree(folder / kernelspec_file);
    if (std::error_code not_empty; symlink_target(folder).empty()) {
        fs::remove(folder, not_empty);
    }
}

} // namespace lockstep
