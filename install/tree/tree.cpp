#include "install/tree/tree.hpp"

#include "base/io/listing.hpp"
#include "install/plan/file_plan.hpp"
#include "install/tree/bytecode.hpp"
#include "install/tree/directory_index.hpp"
#include "install/tree/link_scripts.hpp"
#include "install/tree/linker.hpp"

#include <algorithm>
#include <iterator>

namespace lockstep {
namespace {

constexpr std::array<std::string_view, 4> link_mode_names{"auto", "reflink", "hardlink", "copy"};

template <typename T, typename Less>
void merge_into(std::vector<T>& whole, std::vector<T> part, Less less) {
    const auto middle = whole.insert(whole.end(), std::make_move_iterator(part.begin()),
                                     std::make_move_iterator(part.end()));
    std::inplace_merge(whole.begin(), middle, whole.end(), less);
}

} // namespace

std::string_view link_mode_name(LinkMode mode) {
    return link_mode_names.at(static_cast<std::size_t>(mode));
}

LinkMode link_mode_named(std::string_view name) {
    const auto* found = std::ranges::find(link_mode_names, name);
    return found == link_mode_names.end() ? LinkMode::automatic
                                          : static_cast<LinkMode>(found - link_mode_names.begin());
}

TreeSummary fill_tree(const TreeRequest& request, std::vector<StoredPackage> packages,
                      const fs::path& destination, LinkMode link_mode,
                      const PackageSupply& supply) {
    const FilePlan plan = plan_files(request, std::move(packages));
    for (const Diagnostic& warning : plan.warnings) {
        supply.reporter.report(warning);
    }
    if (!plan.scripts.empty()) {
        // A script may write to any file, which must then be the tree's own.
        link_mode = link_mode == LinkMode::reflink ? link_mode : LinkMode::copy;
    }
    Linker linker(destination, link_mode, supply.reporter);
    Inventory inventory = linker.place(plan, "installing");
    std::vector<std::string> folders = plan.folders;
    if (request.options.compile) {
        const FilePlan bytecode = plan_bytecode(
            plan, request, [&] { return linker.tree().path() / plan.layout.python; }, supply);
        merge_into(inventory, linker.place(bytecode, "installing bytecode"),
                   [](const auto& a, const auto& b) { return a.path < b.path; });
        merge_into(folders, bytecode.folders, std::less<>());
        folders.erase(std::unique(folders.begin(), folders.end()), folders.end());
    }
    remove_tree(destination / passing_cache_name);
    if (!plan.scripts.empty()) {
        for (const LinkScript& script : plan.scripts) {
            run_link_script(script, plan.layout, supply.variables, supply.reporter);
        }
        folders = adopt_script_output(linker.tree(), inventory);
    }
    linker.seal(inventory, folders);
    TreeSummary summary{.link_mode = linker.mode()};
    for (const InventoryEntry& entry : inventory) {
        summary.files += entry.kind == FoundEntry::Kind::folder ? 0 : 1;
        summary.bytes += entry.size;
    }
    return summary;
}

void clear_tree(const fs::path& tree) {
    for (const std::string& name : names_in(tree)) {
        if (!name.starts_with(".lockstep-") || name == inventory_name ||
            name == directory_index_name) {
            remove_tree(tree / name);
        }
    }
}

} // namespace lockstep
