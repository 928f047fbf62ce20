#pragma once

#include "base/io/atomic.hpp"
#include "install/environment/prefix.hpp"

namespace lockstep {

/// A large file on its way to a generation's top, which the generation can do without: its bytecode
/// file or its start file. Needs the prefix's lock.
class DerivedFile {
public:
    DerivedFile(const Prefix& prefix, const fs::path& tree, const char* name);

    void write(std::string_view bytes);
    std::uint64_t size() const { return size_; }
    /// Puts the file in place with this time, and leaves the tree's own time as it is.
    void commit(std::int64_t modified);

private:
    void flush();

    fs::path path_;
    TemporaryDirectory room_;
    AtomicFile file_;
    std::string pending_;
    std::uint64_t size_ = 0;
};

} // namespace lockstep
