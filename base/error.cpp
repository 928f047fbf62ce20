#include "base/error.hpp"

#include "base/text.hpp"

#include <array>
#include <cerrno>
#include <system_error>

namespace lockstep {

std::string_view to_string(ErrorCode code) {
    static constexpr std::array names{
        "usage",          "invalid-input", "invalid-source", "not-found",    "io",
        "no-space",       "network",       "offline",        "unauthorized", "hash-mismatch",
        "limit-exceeded", "unsupported",   "conflict",       "process",      "interrupted",
        "no-solution",    "stale-lock",    "internal"};
    static_assert(names.size() == static_cast<std::size_t>(ErrorCode::internal) + 1);
    return names.at(static_cast<std::size_t>(code));
}

Error::Error(ErrorCode code, const std::string& summary, std::vector<std::string> causes,
             std::string hint)
    : std::runtime_error(summary), code_(code), causes_(std::move(causes)), hint_(std::move(hint)) {
}

Error Error::with_summary(const std::string& summary) const {
    Error changed(code_, summary, causes_, hint_);
    changed.foreign_words_ = foreign_words_;
    changed.shortage_ = shortage_;
    return changed;
}

Error Error::within(const std::string& summary) const {
    std::vector<std::string> causes{what()};
    causes.insert(causes.end(), causes_.begin(), causes_.end());
    return with_summary(summary).with_causes(std::move(causes));
}

Error Error::at(Place place) const {
    Error placed = with_summary(place.str() + ": " + what());
    placed.place_ = std::move(place);
    return placed;
}

Error Error::with_code(ErrorCode code) const {
    Error changed = *this;
    changed.code_ = code;
    return changed;
}

Error Error::with_hint(std::string hint) const {
    Error changed = *this;
    changed.hint_ = std::move(hint);
    return changed;
}

Error Error::with_further_hint(const std::string& line) const {
    return with_hint(hint_.empty() ? line : hint_ + "\n" + line);
}

Error Error::with_causes(std::vector<std::string> causes) const {
    Error changed = *this;
    changed.causes_ = std::move(causes);
    return changed;
}

Error Error::quoting(std::string_view foreign_words) const {
    Error changed = *this;
    changed.foreign_words_ = foreign_words;
    return changed;
}

Error Error::naming(Shortage shortage) const {
    Error changed = *this;
    changed.shortage_ = shortage;
    return changed;
}

Error system_failure(const std::string& summary, int error_number) {
    std::string cause = std::generic_category().message(error_number);
    cause.replace(0, 1, to_lower(cause.substr(0, 1)));
    switch (error_number) {
    case ENOSPC:
    case EDQUOT:
        return {ErrorCode::no_space,
                summary,
                {cause},
                "free some space or files, for example with `lockstep cache prune`, or move the "
                "cache with `LOCKSTEP_CACHE_DIR` and the environment with `--prefix`"};
    case EACCES:
    case EPERM:
    case EROFS:
        return {ErrorCode::io, summary, {cause}, "check who owns that path and who may use it"};
    case ENOENT:
        return {ErrorCode::not_found, summary, {cause}, "check the spelling of the path"};
    default:
        return Error(ErrorCode::io, summary, {cause}).quoting(cause);
    }
}

} // namespace lockstep
