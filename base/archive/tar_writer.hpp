#pragma once

#include "base/archive/tar.hpp"

#include <functional>

namespace lockstep {

/// Writes a plain POSIX tar archive whose bytes depend only on what is added: members belong to
/// user 0, and a pax header appears only for a long name, a long link or a size from 8 GiB on.
/// Locks hold hashes of these archives, so the bytes must never change.
class TarWriter {
public:
    using Sink = std::function<void(std::string_view)>;

    explicit TarWriter(Sink sink) : sink_(std::move(sink)) {}

    /// Starts a member. A file's `size` bytes must follow through `write`.
    void add(const TarEntry& entry);
    void write(std::string_view bytes);
    void finish();

    /// The bytes handed to the sink so far.
    std::uint64_t position() const { return position_; }

private:
    void emit(std::string_view bytes);
    void end_member();

    Sink sink_;
    std::uint64_t position_ = 0;
    std::uint64_t owed_ = 0; ///< of the current member
    std::string name_;
};

} // namespace lockstep
