#pragma once

// base/: what every other library stands on. It knows nothing of packages, targets or locks.
//
//   the root   values without I/O: text, lists, Json, Html, Timestamp, Variables and the Scanner of
//              one-line languages. Only url takes a URL apart, only secrets decides what a secret
//              is, and only text_encoding turns a file's bytes into text.
//   document/  TOML and YAML as a tree of TomlValues that know their lines; Fields, a table that
//              both reads and writes a record; and the TomlEditor, which keeps the user's layout.
//              json_mapping does for a JSON record what Fields does for TOML.
//   io/        files, streams of bytes and hashes. atomic is the one way to write aside and rename.
//   archive/   zip, tar and decompression, over those streams.
//   os/        what is Linux's: processes, threads, workers, locks, limits, kinds of file system.
//
// No library prints or exits. Work tells the command line about itself in three ways:
//
//   Error        is thrown for a failure. Callers add context with `within` and `at`, and decide by
//                its code and its other data, never by its words.
//   Diagnostic   stops nothing. It is returned, or sent to the Reporter, as progress is.
//   Interrupted  is thrown after a signal. It is no Error, so it passes the handlers of those.

#include "base/diagnostic.hpp"

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

/// The kind of a failure. Its name is the `code` of a JSON error, so none is ever renamed.
/// `to_string` lists the names in this order.
enum class ErrorCode {
    usage,          ///< the command line is wrong
    invalid_input,  ///< a manifest, lock or other file of the user's is wrong
    invalid_source, ///< an index, a channel or a package breaks its format
    not_found,
    io,
    no_space,
    network,
    offline,
    unauthorized,
    hash_mismatch,
    limit_exceeded,
    unsupported, ///< this machine or this build cannot do it
    conflict,    ///< two things claim one place
    process,     ///< a program that lockstep started failed
    interrupted,
    no_solution,
    stale_lock,
    internal,
};

std::string_view to_string(ErrorCode code);

/// A limit of the system's that work can run into.
enum class Shortage { processes, memory };

/// A failure the user can act on. Causes run from outermost to innermost.
class Error : public std::runtime_error {
public:
    Error(ErrorCode code, const std::string& summary, std::vector<std::string> causes = {},
          std::string hint = {});

    ErrorCode code() const { return code_; }
    const std::vector<std::string>& causes() const { return causes_; }
    /// The innermost cause, or the summary if there is none: the failure in one phrase.
    std::string root_cause() const { return causes_.empty() ? what() : causes_.back(); }
    /// May hold several lines, such as manifest lines to paste.
    const std::string& hint() const { return hint_; }
    /// Where the fault stands in a file of the user's. The summary starts with it.
    const std::optional<Place>& place() const { return place_; }

    /// The words of the system, a library or a child that the causes quote. Unlike our own, they
    /// may be searched: base/os/limits.hpp recognises a limit in them.
    const std::string& foreign_words() const { return foreign_words_; }
    /// The limit that the summary or the causes already name.
    const std::optional<Shortage>& shortage() const { return shortage_; }

    /// The same failure at `place`, with that before its summary.
    Error at(Place place) const;
    /// The same failure under a wider summary; the present summary becomes the first cause.
    Error within(const std::string& summary) const;
    Error with_code(ErrorCode code) const;
    Error with_hint(std::string hint) const;
    /// With `line` after the present hint, if there is one.
    Error with_further_hint(const std::string& line) const;
    Error with_causes(std::vector<std::string> causes) const;
    Error quoting(std::string_view foreign_words) const;
    Error naming(Shortage shortage) const;

private:
    Error with_summary(const std::string& summary) const;

    ErrorCode code_;
    std::vector<std::string> causes_;
    std::string hint_;
    std::optional<Place> place_;
    std::string foreign_words_;
    std::optional<Shortage> shortage_;
};

/// The failure of a system call, from its `errno`. A full disk or quota gets a code and hint of
/// its own.
Error system_failure(const std::string& summary, int error_number);

} // namespace lockstep
