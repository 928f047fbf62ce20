#include "install/environment/removal.hpp"

#include "base/interrupt.hpp"
#include "base/io/listing.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "install/environment/startup_hook.hpp"
#include "install/environment/user_files.hpp"

#include <fmt/format.h>
#include <span>
#include <sys/stat.h>
#include <unistd.h>

namespace lockstep {
namespace {

std::string kept_in_words(std::vector<std::string> paths, const fs::path& folder) {
    constexpr std::size_t most_named = 5;
    for (std::string& path : std::span(paths).first(std::min(paths.size(), most_named))) {
        // A folder's own name may say little, such as `share/data`.
        for (std::vector<std::string> inside;
             !fs::is_symlink(folder / path) && (inside = names_in(folder / path)).size() == 1;) {
            path += '/' + inside.front();
        }
    }
    return fmt::format("kept {}, which lockstep did not write, in `{}`",
                       list_first_in_words(each_in_backticks(paths), most_named, "other path"),
                       folder.string());
}

} // namespace

Remover::Remover(const Prefix& prefix, const Variables& variables, Reporter& reporter, Keep keep)
    : prefix_(prefix), reporter_(reporter), uses_(prefix, variables, keep == Keep::nothing) {}

bool Remover::attempt(const std::function<void()>& step) {
    try {
        step();
        return true;
    } catch (const Error& error) {
        reporter_.warning(fmt::format("{}: {}", error.what(), join(error.causes(), ": ")),
                          "the next `lockstep sync` tries again");
        return false;
    }
}

void Remover::dispose(const fs::path& tree, std::time_t installed) {
    if (!fs::is_symlink(tree)) {
        const std::string name = tree.filename().string();
        if (const auto paths = user_files_in(tree, installed, prefix_.path()); !paths.empty()) {
            reporter_.note(kept_in_words(
                paths, keep_user_files(prefix_, tree, paths, name.substr(0, name.rfind('+')))));
        }
    }
    // Half deleted, a tree would no longer tell its own files from the user's.
    make_directories(prefix_.work());
    const fs::path scrap = prefix_.work() / tree.filename();
    move_path(tree, scrap);
    remove_tree(scrap);
}

void Remover::clear_leftovers() {
    for (const std::string& name : names_in(prefix_.work())) {
        attempt([&] { remove_tree(prefix_.work() / name); });
    }
    for (const std::string& name : names_in(prefix_.leaving())) {
        attempt([&] { dispose(prefix_.leaving() / name, 0); });
    }
}

bool Remover::try_remove(const std::string& generation) {
    auto vacancy = uses_.vacancy(generation);
    const fs::path note = prefix_.note(generation);
    struct stat noted{};
    ::stat(note.c_str(), &noted);
    std::optional<fs::path> tree;
    if (!vacancy || !attempt([&] { tree = prefix_.take_out(generation); })) {
        return false;
    }
    reporter_.detail(fmt::format("removing `{}`", prefix_.folder(generation).string()));
    uses_.forget(generation);
    ::unlink(shared_sources_file(prefix_, generation).c_str());
    ::unlink(note.c_str());
    vacancy.reset();
    if (tree) {
        attempt([&] { dispose(*tree, noted.st_mtime); });
    }
    return true;
}

std::size_t Remover::remove_unused(const std::vector<std::string>& generations) {
    std::size_t removed = 0;
    for (const std::string& generation : generations) {
        check_interrupt();
        const bool exists = prefix_.owns(generation);
        removed += try_remove(generation) && exists ? 1 : 0;
    }
    return removed;
}

std::vector<std::string> old_generations(const Prefix& prefix, Keep keep) {
    std::vector<std::string> generations = prefix.generations();
    std::erase(generations, prefix.current().value_or(""));
    std::erase(generations, prefix.main().current().value_or(""));
    if (keep == Keep::rollback) {
        std::erase(generations, prefix.previous());
        for (const std::string& generation : prefix.all_current()) {
            std::erase(generations, generation);
        }
    }
    return generations;
}

Collection collect_generations(const Prefix& prefix, Keep keep, const Variables& variables,
                               Reporter& reporter) {
    Remover remover(prefix, variables, reporter, keep);
    std::optional<FileLock> lock;
    if (keep != Keep::rollback) {
        lock = prefix.lock(reporter);
    } else if (::access(prefix.state().c_str(), W_OK) != 0) {
        return {};
    } else if (!old_generations(prefix, keep).empty() || prefix.has_leftovers()) {
        lock = prefix.try_lock();
    }
    Collection collection;
    if (lock) {
        remover.clear_leftovers();
        std::vector<std::string> old = old_generations(prefix, keep);
        // The next kernel of a running server starts there.
        Uses uses(prefix, variables, keep == Keep::nothing);
        for (const Prefix& aside : prefix.asides()) {
            const std::string generation = aside.current().value_or("");
            const bool would_go = contains(old, generation) && uses.vacancy(generation);
            if (would_go && uses.serves_programs(aside)) {
                std::erase(old, generation);
            }
        }
        collection.removed = remover.remove_unused(old);
        collection.holders.assign(remover.uses().holders().begin(), remover.uses().holders().end());
    }
    remover.uses().thin_out();
    return collection;
}

} // namespace lockstep
