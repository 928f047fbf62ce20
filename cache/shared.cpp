#include "cache/shared.hpp"

#include "base/interrupt.hpp"

#include <algorithm>
#include <cerrno>
#include <fcntl.h>
#include <memory>
#include <sys/stat.h>
#include <system_error>
#include <unistd.h>

#include <fmt/format.h>

namespace lockstep {
namespace {

UnusableCopy unreadable_copy(const std::string& shown, int error_number) {
    return UnusableCopy(error_number == ENOENT
                            ? shown + " is missing"
                            : fmt::format("{} cannot be read: {}", shown,
                                          std::generic_category().message(error_number)));
}

} // namespace

std::string UnusableCopy::passed_over(const Cache& shared, const std::string& file) const {
    return fmt::format("passed over `{}` in the shared cache `{}`: {}", file,
                       shared.root().string(), what());
}

std::string shared_cache_problem(const Cache& shared) {
    for (const fs::path& folder : {shared.root(), shared.store()}) {
        if (::access(folder.c_str(), X_OK) != 0) {
            const int failure = errno;
            return failure != ENOENT         ? std::generic_category().message(failure)
                   : folder == shared.root() ? "there is no such folder on this machine"
                                             : "it holds no packages";
        }
    }
    return "";
}

std::optional<std::uint64_t> readable_size(const fs::path& path) {
    struct stat status{};
    if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
        ::access(path.c_str(), R_OK) != 0) {
        return std::nullopt;
    }
    return status.st_size;
}

void read_shared_file(const fs::path& path, std::uint64_t size, const std::string& shown,
                      const ByteSink& sink) {
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    struct stat status{};
    if (!file || ::fstat(file.get(), &status) != 0) {
        throw unreadable_copy(shown, errno);
    }
    if (!S_ISREG(status.st_mode) || static_cast<std::uint64_t>(status.st_size) != size) {
        throw UnusableCopy(shown + " has changed");
    }
    const std::size_t piece_size = std::min<std::uint64_t>(size, byte_piece_size);
    const auto buffer = std::make_unique_for_overwrite<char[]>(piece_size);
    for (std::uint64_t left = size; left > 0;) {
        check_interrupt();
        const ssize_t count =
            ::read(file.get(), buffer.get(), std::min<std::uint64_t>(left, piece_size));
        if (count > 0) {
            sink({buffer.get(), static_cast<std::size_t>(count)});
            left -= static_cast<std::uint64_t>(count);
        } else if (count == 0) {
            throw UnusableCopy(shown + " has changed");
        } else if (errno != EINTR) {
            throw unreadable_copy(shown, errno);
        }
    }
}

bool has_shared_archive(const Cache& shared, const FileIdentity& archive) {
    const auto size = readable_size(shared.kept_file(archive.sha256));
    return size && (archive.size == 0 || *size == archive.size);
}

void read_shared_archive(const Cache& shared, const FileIdentity& archive, const ByteSink& sink) {
    const fs::path path = shared.kept_file(archive.sha256);
    const std::uint64_t size = archive.size != 0 ? archive.size : readable_size(path).value_or(0);
    const auto produce = [&](const ByteSink& hashed) {
        read_shared_file(path, size, "its archive", hashed);
    };
    if (identify(produce, sink).sha256 != archive.sha256) {
        throw UnusableCopy("its archive does not have the hash in the lock");
    }
}

} // namespace lockstep
