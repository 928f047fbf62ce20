#include "install/plan/file_plan.hpp"

#include "base/error.hpp"
#include "base/os/workers.hpp"
#include "install/plan/libm.hpp"
#include "install/plan/parts.hpp"
#include "install/plan/rewrite.hpp"
#include "install/store/folder.hpp"
#include "install/store/member_path.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <iterator>
#include <unordered_set>

namespace lockstep {
namespace {

void for_each_package(const FilePlan& plan, const std::function<void(std::size_t)>& step) {
    parallel_for(plan.packages.size(), [&](std::size_t i) {
        try {
            step(i);
        } catch (const Error& error) {
            const LockedPackage& locked = *plan.packages[i].locked;
            throw error.within(fmt::format("cannot install `{}`", locked.file() != nullptr
                                                                      ? locked.file()->name
                                                                      : locked.name.str()));
        }
    });
}

/// Adds to each package's files the records that list them.
void add_records(const FilePlan& plan, std::vector<std::vector<PlannedFile>>& parts) {
    for_each_package(plan, [&](std::size_t i) {
        if (plan.packages[i].locked->is_conda()) {
            add_conda_record(plan, i, parts[i]);
        } else {
            add_wheel_records(plan, i, parts[i]);
        }
    });
}

} // namespace

std::string owner_in_words(const FilePlan& plan, const PlannedFile& file) {
    return file.package == PlannedFile::no_package
               ? "the environment itself"
               : '`' + plan.packages[file.package].locked->name.str() + '`';
}

FilePlan plan_files(const TreeRequest& request, std::vector<StoredPackage> packages) {
    FilePlan plan{.layout = TreeLayout::of(request, packages)};
    std::vector<PlannedFile> libm = take_libm(packages);
    plan.packages = in_dependency_order(std::move(packages));
    const Precedence precedence(request);
    std::vector<std::vector<PlannedFile>> parts(plan.packages.size());
    for_each_package(plan, [&](std::size_t i) { parts[i] = place_package(plan, i); });
    const std::optional<Error> dispute = settle_modules(plan, request, precedence, parts);
    if (request.options.slim) {
        slim_down(plan, parts);
    }
    add_records(plan, parts);
    parts.push_back(environment_files(plan, request));
    parts.push_back(std::move(libm));

    std::size_t count = 0;
    for (const std::vector<PlannedFile>& part : parts) {
        count += part.size();
    }
    std::vector<PlannedFile> claims;
    claims.reserve(count);
    for (std::vector<PlannedFile>& part : parts) {
        std::move(part.begin(), part.end(), std::back_inserter(claims));
        part = {};
    }
    follow_symlinks(plan, claims);
    // A wrong name goes first, since mending it may take the disputing wheels out of the lock.
    check_projects(plan, request.target, claims);
    if (dispute) {
        throw Error(*dispute);
    }
    settle_claims(plan, request, precedence, std::move(claims));
    choose_link_scripts(plan, request);
    return plan;
}

void read_planned_file(const FilePlan& plan, const PlannedFile& file, const ByteSink& sink) {
    if (file.source == nullptr) {
        sink(file.text);
        return;
    }
    const Folder store(plan.packages[file.package].folder);
    if (file.kind == PlannedFile::Kind::stored) {
        store.read(file.source->path, sink);
        return;
    }
    rewrite_prefix(
        file.source->use, file.source->detail, plan.layout.prefix,
        plan.layout.absolute(plan.layout.python),
        [&](const ByteSink& input) { store.read(file.source->path, input); }, sink);
}

std::string planned_text(const FilePlan& plan, const PlannedFile& file) {
    std::string text;
    read_planned_file(plan, file, [&text](std::string_view piece) { text += piece; });
    return text;
}

FileIdentity identify_planned_file(const FilePlan& plan, const PlannedFile& file,
                                   const ByteSink& copy) {
    return identify([&](const ByteSink& sink) { read_planned_file(plan, file, sink); }, copy);
}

std::vector<std::string> folders_of(const std::vector<PlannedFile>& files) {
    std::unordered_set<std::string_view> seen;
    std::string_view last;
    for (const PlannedFile& file : files) {
        std::string_view folder =
            file.kind == PlannedFile::Kind::folder ? file.path : folder_of(file.path);
        if (folder == last) {
            continue;
        }
        last = folder;
        while (!folder.empty() && seen.insert(folder).second) {
            folder = folder_of(folder);
        }
    }
    std::vector<std::string> folders(seen.begin(), seen.end());
    std::sort(folders.begin(), folders.end());
    return folders;
}

} // namespace lockstep
