#include "base/os/workers.hpp"
#include "base/text.hpp"
#include "install/plan/parts.hpp"
#include "install/plan/python_imports.hpp"
#include "install/store/member_path.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <set>

namespace lockstep {
namespace {

using PlacedParts = std::vector<std::vector<PlannedFile>>;
using PathSet = std::set<std::string, std::less<>>;

bool is_within_any(std::string_view path, const PathSet& folders) {
    while (!path.empty() && !folders.contains(path)) {
        path = folder_of(path);
    }
    return !path.empty();
}

bool is_for_compilers_or_terminals(std::string_view path) {
    constexpr std::array<std::string_view, 9> header_endings{".h",   ".hh",  ".hpp", ".hxx", ".cuh",
                                                             ".inc", ".inl", ".ipp", ".tcc"};
    const std::string_view name = name_of(path);
    if (name == "pyconfig.h") { // `sysconfig` reads it
        return false;
    }
    return is_at_or_below(path, "include") || is_at_or_below(path, "share/terminfo") ||
           is_at_or_below(path, "lib/terminfo") ||
           (name.starts_with("lib") && name.ends_with(".a")) ||
           (path.find("/include/") != std::string_view::npos &&
            std::ranges::any_of(header_endings, [name](auto end) { return name.ends_with(end); }));
}

std::string path_from(std::string_view folder, std::string_view relative) {
    std::string path = (fs::path(folder) / relative).lexically_normal().string();
    return path.substr(0, path.find_last_not_of('/') + 1);
}

/// The test suites in site-packages that nothing needs.
class SpareSuites {
public:
    SpareSuites(const FilePlan& plan, const PlacedParts& parts)
        : plan_(plan), site_(plan.layout.site_packages + '/') {
        for (const std::vector<PlannedFile>& part : parts) {
            for (const PlannedFile& file : part) {
                take_note(file);
            }
        }
        // A suite that stays may import another.
        while (!folders_.empty() && read_what_stays()) {
        }
    }

    const PathSet& folders() const { return folders_; }

private:
    /// A suite is a folder of such a name with a test below it, which `django.test` has not.
    void take_note(const PlannedFile& file) {
        const std::string_view name = name_of(file.path);
        if (file.source == nullptr || !file.path.starts_with(site_) ||
            !(name.ends_with(".py") || name.ends_with(".pyi") || name == "entry_points.txt")) {
            return;
        }
        unread_.push_back(&file);
        if (name.starts_with("test_") || name.ends_with("_test.py")) {
            for (auto folder = folder_of(file.path); folder.size() > site_.size();
                 folder = folder_of(folder)) {
                if (name_of(folder) == "tests" || name_of(folder) == "test") {
                    folders_.emplace(folder);
                }
            }
        }
    }

    /// False if there was nothing new to read.
    bool read_what_stays() {
        const auto stays = std::partition(unread_.begin(), unread_.end(), [this](const auto* file) {
            return is_within_any(file->path, folders_);
        });
        const std::vector<const PlannedFile*> files(stays, unread_.end());
        unread_.erase(stays, unread_.end());
        std::mutex mutex;
        parallel_for(files.size(), [&](std::size_t i) {
            for (const std::string& module : modules_named_in(*files[i])) {
                const std::string path = site_ + replace_all(module, ".", "/");
                const std::lock_guard lock(mutex);
                for (std::string_view folder = path; !folder.empty(); folder = folder_of(folder)) {
                    folders_.erase(std::string(folder));
                }
            }
        });
        return !files.empty();
    }

    std::vector<std::string> modules_named_in(const PlannedFile& file) const {
        const std::string text = planned_text(plan_, file);
        if (name_of(file.path) != "entry_points.txt") {
            const std::string_view folder =
                folder_of(std::string_view(file.path).substr(site_.size()));
            return imports_mentioning("test", text, replace_all(folder, "/", "."));
        }
        std::vector<std::string> modules;
        for (const std::string_view line : split(text, '\n')) {
            const std::string_view value = line.substr(line.find('=') + 1);
            modules.emplace_back(trim(value.substr(0, value.find_first_of(":["))));
        }
        return modules;
    }

    const FilePlan& plan_;
    std::string site_;
    PathSet folders_;
    std::vector<const PlannedFile*> unread_;
};

bool is_left_out(std::string_view path, const PathSet& suites) {
    return is_for_compilers_or_terminals(path) || is_at_or_below(path, "etc/conda/test-files") ||
           is_within_any(path, suites);
}

/// The first field of a row of CSV.
std::string recorded_path(std::string_view row) {
    if (!row.starts_with('"')) {
        return std::string(row.substr(0, row.find(',')));
    }
    return replace_all(row.substr(1, row.rfind("\",") - 1), "\"\"", "\"");
}

/// `gone` holds the links that were left out for what they lead to.
void trim_record(const FilePlan& plan, const PathSet& suites, const PathSet& gone,
                 PlannedFile& record) {
    const std::string text = planned_text(plan, record);
    std::vector<std::string> rows;
    for (const std::string_view row : split(text, '\n')) {
        const std::string path = path_from(folder_of(folder_of(record.path)), recorded_path(row));
        if (!is_left_out(path, suites) && !is_within_any(path, gone)) {
            rows.emplace_back(row);
        }
    }
    if (std::string trimmed = join(rows, "\n"); trimmed != text) {
        record.kind = PlannedFile::Kind::generated;
        record.source = nullptr;
        record.shareable = false;
        record.text = std::move(trimmed);
    }
}

void slim_package(const FilePlan& plan, const PathSet& suites, std::vector<PlannedFile>& files) {
    PathSet gone;
    std::erase_if(files, [&](const PlannedFile& file) {
        if (file.kind == PlannedFile::Kind::symlink &&
            is_left_out(path_from(folder_of(file.path), file.text), suites)) {
            gone.insert(file.path);
            return true;
        }
        return is_left_out(file.path, suites);
    });
    for (PlannedFile& file : files) {
        // A wheel's is written afresh later.
        if (file.kind == PlannedFile::Kind::stored && file.path.ends_with(".dist-info/RECORD") &&
            plan.is_condas(file)) {
            trim_record(plan, suites, gone, file);
        }
    }
}

} // namespace

void slim_down(const FilePlan& plan, PlacedParts& parts) {
    const PathSet suites = SpareSuites(plan, parts).folders();
    parallel_for(parts.size(), [&](std::size_t i) { slim_package(plan, suites, parts[i]); });
}

} // namespace lockstep
