#include "install/tree/link_scripts.hpp"

#include "base/error.hpp"
#include "base/os/process.hpp"
#include "base/os/workers.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <sys/stat.h>

namespace lockstep {
namespace {

/// The variables of CEP 32, over those of the user.
Variables script_variables(const LinkScript& script, const TreeLayout& layout,
                           Variables variables) {
    const std::string path = variable(variables, "PATH");
    std::erase_if(variables, [](const auto& item) { return item.first.starts_with("PYTHON"); });
    variables["PATH"] = layout.absolute("bin") + ':' + (path.empty() ? "/usr/bin:/bin" : path);
    variables["PREFIX"] = layout.prefix;
    variables["CONDA_PREFIX"] = layout.prefix;
    variables["PKG_NAME"] = script.package->name.str();
    variables["PKG_VERSION"] = script.package->version.str();
    variables["PKG_BUILDNUM"] = std::to_string(script.package->conda()->build_number);
    variables["PYTHONDONTWRITEBYTECODE"] = "1";
    variables["PYTHONNOUSERSITE"] = "1";
    return variables;
}

std::vector<std::string> last_script_lines(std::string_view output) {
    constexpr std::ptrdiff_t shown = 10;
    const std::vector<std::string_view> lines = split(trim(output), '\n');
    std::vector<std::string> last(lines.end() - std::min(shown, std::ssize(lines)), lines.end());
    std::erase(last, "");
    return last;
}

/// A script's output may hold the prefix or the time, so only its path counts in the digest.
InventoryEntry adopt(const OutputFolder& tree, const FoundEntry& found,
                     const InventoryEntry* planned) {
    InventoryEntry state = examine(tree, found);
    if (planned != nullptr && same_state(*planned, state)) {
        return *planned;
    }
    if (found.kind == FoundEntry::Kind::file &&
        fchmodat(tree.descriptor(), found.path.c_str(), private_file_mode(state.executable), 0) !=
            0) {
        tree.fail("set the mode of", found.path);
    }
    tree.set_time({tree.descriptor(), found.path.c_str()}, fixed_time, found.path);
    state.identity = Sha256::of(found.path);
    state.package = planned != nullptr ? planned->package : "";
    return state;
}

} // namespace

void run_link_script(const LinkScript& script, const TreeLayout& layout, const Variables& given,
                     Reporter& reporter) {
    const std::string& name = script.package->name;
    const Variables variables = script_variables(script, layout, given);
    const fs::path shell = find_program("bash", variables).value_or("/bin/sh");
    reporter.note(fmt::format("running the link script of `{}`", name));
    const ProcessResult result =
        run_process({.arguments = {shell.string(), layout.absolute(script.path)},
                     .variables = variables,
                     .directory = layout.prefix,
                     .output = ProcessRequest::Output::merged});
    if (const auto messages = read_file_if_present(layout.absolute(".messages.txt"))) {
        if (!trim(*messages).empty()) {
            reporter.note(fmt::format("`{}` says: {}", name, trim(*messages)));
        }
        remove_tree(layout.absolute(".messages.txt"));
    }
    if (result.status != 0) {
        throw Error(
            ErrorCode::process,
            fmt::format("the link script of `{}` failed with status {}", name, result.status),
            last_script_lines(result.out),
            fmt::format("to install without it, move `{0}` from `allow-link-scripts` to "
                        "`skip-link-scripts`, or give a pack's `lockstep sync` the option "
                        "`--skip-link-scripts {0}`",
                        name))
            .quoting(join(last_script_lines(result.out), "\n"));
    }
}

std::vector<std::string> adopt_script_output(const OutputFolder& tree, Inventory& inventory) {
    std::vector<std::string> folders;
    std::vector<std::pair<FoundEntry, const InventoryEntry*>> kept;
    for (FoundEntry& found : list_tree(tree)) {
        const InventoryEntry* planned = find_path(inventory, found.path);
        const bool is_folder = found.kind == FoundEntry::Kind::folder;
        if (is_folder && !found.path.starts_with(".lockstep-")) {
            folders.push_back(found.path);
        }
        if (planned != nullptr || (!is_folder && !is_ignored(found.path))) {
            kept.emplace_back(std::move(found), planned);
        }
    }
    Inventory adopted(kept.size());
    parallel_for(kept.size(),
                 [&](std::size_t i) { adopted[i] = adopt(tree, kept[i].first, kept[i].second); });
    inventory = std::move(adopted);
    return folders;
}

} // namespace lockstep
