#pragma once

#include "base/io/files.hpp"

#include <functional>
#include <limits>

namespace lockstep {

/// Bytes that can be read at any offset: a file, or a remote one through range requests.
class ByteSource {
public:
    virtual ~ByteSource() = default;
    virtual std::uint64_t size() const = 0;
    /// Fills the whole buffer or throws Error.
    virtual void read_at(std::uint64_t offset, char* buffer, std::size_t size) const = 0;
};

class FileBytes final : public ByteSource {
public:
    explicit FileBytes(const fs::path& path) : file_(File::open_to_read(path)) {}

    std::uint64_t size() const override { return file_.size(); }
    void read_at(std::uint64_t offset, char* buffer, std::size_t size) const override;

private:
    File file_;
};

/// Hands `sink` the `size` bytes from `offset` on, or as many as the file has.
void read_in_pieces(const File& file, const std::function<void(std::string_view)>& sink,
                    std::uint64_t offset = 0,
                    std::uint64_t size = std::numeric_limits<std::uint64_t>::max());

} // namespace lockstep
