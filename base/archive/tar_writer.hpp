#pragma once

#include "base/archive/tar.hpp"

namespace lockstep {

inline constexpr std::size_t tar_block = 512;

/// Writes a plain POSIX tar archive whose bytes depend only on what is added: members belong to
/// user 0, and a pax header appears only for a long name, a long link or a size from 8 GiB on.
/// Locks hold hashes of these archives, so the bytes must never change.
class TarWriter {
public:
    explicit TarWriter(ByteSink sink) : sink_(std::move(sink)) {}

    /// Starts a member. A file's `size` bytes must follow through `write`.
    void add(const TarEntry& entry);
    void write(std::string_view bytes);
    void finish();

private:
    void emit(std::string_view bytes);
    void end_member();

    ByteSink sink_;
    std::uint64_t position_ = 0;
    std::uint64_t owed_ = 0; ///< of the current member
    std::string name_;
};

// For archives whose parts are written out of order.

/// What TarWriter puts before a member's contents.
std::string tar_header(const TarEntry& entry);
/// The zeros that follow `size` bytes, up to the end of their block.
std::string tar_padding(std::uint64_t size);

} // namespace lockstep
