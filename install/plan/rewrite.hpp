#pragma once

#include "base/io/bytes.hpp"
#include "install/store/contents.hpp"

#include <functional>
#include <string>
#include <string_view>

namespace lockstep {

/// Puts the prefix into a file that passes by in pieces of any size.
///
/// In a binary file each C string keeps its length, with NULs added at its end, so the prefix must
/// not be longer than the placeholder. In a text file a `#!` line is made one that works.
class Rewriter {
public:
    Rewriter(StoredFile::Use use, std::string placeholder, std::string prefix, std::string python,
             ByteSink sink);

    void feed(std::string_view piece);
    void finish();

private:
    void rewrite_first_line();
    /// Passes on what is held, but for the last `keep` bytes, in which a placeholder may start.
    void drain(std::size_t keep);
    void emit(std::string_view bytes);

    StoredFile::Use use_;
    std::string placeholder_;
    std::string prefix_;
    std::string python_;
    ByteSink sink_;
    std::string held_;
    std::string output_;
    std::size_t padding_ = 0; ///< NULs owed at the end of the present string
    bool at_start_ = true;
};

} // namespace lockstep
