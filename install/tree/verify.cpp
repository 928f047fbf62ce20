#include "install/tree/verify.hpp"

#include "base/error.hpp"
#include "base/io/binary.hpp"
#include "base/os/workers.hpp"
#include "install/tree/inventory.hpp"

#include <algorithm>

namespace lockstep {
namespace {

using FoundKind = FoundEntry::Kind;

constexpr std::string_view tree_summary_format = "lockstep tree 1\n";

/// One path, with what should be there and what is. At least one of the two is set.
struct ComparedPath {
    const InventoryEntry* expected = nullptr;
    const FoundEntry* found = nullptr;
    InventoryEntry state{};

    std::uint64_t size() const { return expected != nullptr ? expected->size : 0; }
};

std::vector<ComparedPath> pair_up(const Inventory& inventory,
                                  const std::vector<FoundEntry>& found) {
    std::vector<ComparedPath> pairs;
    pairs.reserve(inventory.size());
    auto expected = inventory.begin();
    for (const FoundEntry& entry : found) {
        for (; expected != inventory.end() && expected->path < entry.path; ++expected) {
            pairs.push_back({.expected = &*expected});
        }
        if (expected != inventory.end() && expected->path == entry.path) {
            pairs.push_back({.expected = &*expected++, .found = &entry});
        } else if (entry.kind != FoundKind::folder && counts_as_extra(entry.path)) {
            pairs.push_back({.found = &entry});
        }
    }
    for (; expected != inventory.end(); ++expected) {
        pairs.push_back({.expected = &*expected});
    }
    return pairs;
}

void examine_all(const Folder& tree, std::vector<ComparedPath>& pairs, Reporter& reporter) {
    std::vector<ComparedPath*> work;
    std::uint64_t bytes = 0;
    for (ComparedPath& pair : pairs) {
        if (pair.found != nullptr) {
            work.push_back(&pair);
            bytes += pair.size();
        }
    }
    // Large files go first, so that none is left to one core at the end.
    const auto small =
        std::stable_partition(work.begin(), work.end(),
                              [](const ComparedPath* pair) { return pair->size() > 1'000'000; });
    std::sort(work.begin(), small, [](auto* a, auto* b) { return a->size() > b->size(); });
    const Progress progress(reporter, "verifying", bytes, Reporter::Unit::bytes);
    parallel_for(work.size(), [&](std::size_t i) {
        ComparedPath& pair = *work[i];
        try {
            pair.state = examine(tree, *pair.found);
        } catch (const Error& error) {
            reporter.detail(error.what());
            pair.state = {.path = pair.found->path, .kind = FoundKind::special};
        }
        reporter.advance(pair.size());
    });
}

void add_to_summary(Encoder& summary, const InventoryEntry& entry, const Sha256& contents) {
    summary.fields(entry.path, entry.kind, entry.executable, contents);
}

} // namespace

Sha256 intact_tree_digest(const Inventory& inventory) {
    Encoder summary(tree_summary_format);
    for (const InventoryEntry& entry : inventory) {
        add_to_summary(summary, entry, entry.identity);
    }
    return Sha256::of(std::move(summary).finish());
}

TreeReport verify_tree(const fs::path& tree, Reporter& reporter) {
    const Inventory inventory = load_inventory(tree);
    const Folder root(tree);
    const std::vector<FoundEntry> found = list_tree(root);
    std::vector<ComparedPath> pairs = pair_up(inventory, found);
    examine_all(root, pairs, reporter);

    TreeReport report;
    Encoder summary(tree_summary_format);
    for (const ComparedPath& pair : pairs) {
        const InventoryEntry* expected = pair.expected;
        if (pair.found == nullptr) {
            report.problems.push_back(
                {expected->path, TreeProblem::Kind::missing, expected->package});
            continue;
        }
        const bool intact = expected != nullptr && same_state(*expected, pair.state);
        if (expected == nullptr) {
            report.problems.push_back({pair.state.path, TreeProblem::Kind::extra, ""});
        } else if (!intact) {
            report.problems.push_back(
                {expected->path, TreeProblem::Kind::changed, expected->package});
        }
        report.files += pair.state.kind == FoundKind::folder ? 0 : 1;
        add_to_summary(summary, pair.state, intact ? expected->identity : pair.state.sha256);
    }
    report.digest = Sha256::of(std::move(summary).finish());
    return report;
}

} // namespace lockstep
