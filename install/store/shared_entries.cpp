#include "install/store/shared_entries.hpp"

#include "base/os/workers.hpp"
#include "cache/shared.hpp"
#include "install/store/store.hpp"
#include "install/store/unpack.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

constexpr std::uint64_t max_listing_size = 500'000'000;

/// Throws Error for what unpacking never lists, such as a path that leads out of the entry.
void require_plain_listing(const PackageContents& contents) {
    const auto is_plain = [](const StoredFile& file) {
        return !file.path.empty() && member_path(file.path) == file.path &&
               file.kind <= StoredFile::Kind::folder && file.use <= StoredFile::Use::python_script;
    };
    const auto is_command = [](const EntryPoint& point) {
        return EntryPoint::parse(
                   fmt::format("{}={}:{}", point.name, point.module, point.function)) == point;
    };
    if (!std::ranges::all_of(contents.files, is_plain) ||
        !std::ranges::all_of(contents.entry_points, is_command) ||
        member_path(contents.dist_info) != contents.dist_info ||
        std::ranges::adjacent_find(contents.files, std::greater_equal<>(), &StoredFile::path) !=
            contents.files.end()) {
        throw Error(ErrorCode::invalid_source, "no archive gives this listing");
    }
}

PackageContents read_shared_listing(const Store& store, const LockedPackage& package) {
    const fs::path path = store.listing(entry_name(package));
    std::string bytes;
    read_shared_file(path, std::min(readable_size(path).value_or(0), max_listing_size),
                     "its listing", [&bytes](std::string_view piece) { bytes += piece; });
    PackageContents contents;
    try {
        contents = decode_contents(bytes);
        require_plain_listing(contents);
    } catch (const Error&) {
        throw UnusableCopy("its listing is damaged");
    }
    if (contents.archive != package.file()->name) {
        throw UnusableCopy(fmt::format("its listing is that of `{}`", contents.archive));
    }
    return contents;
}

/// Null unless every listed file is there with its size.
SharedContents whole_shared_entry(const Store& store, const LockedPackage& package) try {
    auto contents = std::make_shared<PackageContents>(read_shared_listing(store, package));
    const fs::path folder = store.files(entry_name(package));
    const bool is_whole = std::ranges::all_of(contents->files, [&](const StoredFile& file) {
        return file.kind != StoredFile::Kind::file ||
               readable_size(folder / file.path) == file.size;
    });
    return is_whole ? contents : nullptr;
} catch (const UnusableCopy&) {
    return nullptr;
}

} // namespace

PackageContents copy_shared_entry(const Cache& shared, const LockedPackage& package,
                                  Staging& staging) try {
    const Store store(shared);
    PackageContents contents = read_shared_listing(store, package);
    const fs::path folder = store.files(entry_name(package));
    const std::vector<StoredFile> listed = std::exchange(contents.files, {});
    const auto copy = [&](std::size_t i) {
        const StoredFile& file = listed[i];
        if (file.kind != StoredFile::Kind::file) {
            staging.add(file);
            return;
        }
        staging.add(file, [&](const ByteSink& sink) {
            read_shared_file(folder / file.path, file.size, "`" + file.path + "`", sink);
        });
    };
    // Several packages are copied at once, so only a large one gets helpers.
    parallel_for(listed.size(), copy,
                 std::min<std::size_t>({1 + listed.size() / 256, usable_cores(), 8}));
    for (const StoredFile& file : listed) {
        if (staging.members().at(file.path).file.sha256 != file.sha256) {
            throw UnusableCopy(fmt::format("`{}` has changed", file.path));
        }
    }
    if (package.is_source()) {
        make_source_links(staging);
    }
    return contents;
} catch (const Error& error) {
    if (error.code() == ErrorCode::invalid_source) {
        throw UnusableCopy("its listing is damaged");
    }
    throw;
}

void peek_at_shared_entries(const Cache& cache, std::vector<StoredPackage>& packages) {
    if (std::ranges::all_of(packages, [](const auto& each) { return each.contents != nullptr; })) {
        return;
    }
    for (const Cache& shared : cache.shared()) {
        const Store store(shared);
        parallel_for(packages.size(), [&](std::size_t i) {
            StoredPackage& package = packages[i];
            if (!package.contents) {
                package.contents = whole_shared_entry(store, *package.locked);
                package.folder = store.files(package.entry());
            }
        });
    }
}

bool is_in_shared_cache(const Cache& cache, const LockedPackage& package) {
    const LockedFile& archive = *package.file();
    return std::ranges::any_of(cache.shared(), [&](const Cache& shared) {
        return has_shared_archive(shared, {archive.hash(), archive.size}) ||
               whole_shared_entry(Store(shared), package) != nullptr;
    });
}

} // namespace lockstep
