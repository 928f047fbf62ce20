#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

/// Patterns as gitignore(5) has them. Paths are relative to the folder that the patterns belong to,
/// with `/` between their names.
class PathPatterns {
public:
    PathPatterns() = default;
    /// The lines of a `.gitignore`.
    static PathPatterns of_gitignore(std::string_view text);
    /// The entries of `[build.NAME] include`. Each starts at the top, even without a `/`.
    static PathPatterns of_paths(const std::vector<std::string>& entries);

    /// Whether a pattern that matches a folder also matches all that lies in it.
    enum class Parents { are_ignored, count };
    /// The last pattern that matches decides: true for a plain one, and false for one with `!`.
    std::optional<bool> verdict(std::string_view path, bool is_folder,
                                Parents parents = Parents::are_ignored) const;

    /// Whether a pattern that starts at the top, with `!` if `negated`, may match below `folder`.
    /// `!**/NAME` does not count, since it is the same as `!NAME`.
    bool leads_into(std::string_view folder, bool negated) const;
    /// Whether a plain pattern reaches `path` and spells its last name out, without a wildcard.
    bool spells_out(std::string_view path) const;

private:
    struct Pattern {
        std::vector<std::string> parts;
        bool negated = false;
        bool anchored = false;
        bool only_folders = false;
    };
    struct Reach {
        bool matches = false;
        bool matches_parent = false;
        bool leads_on = false;
    };

    void add(std::string_view line, bool anchored);
    static Reach reach(const Pattern& pattern, std::string_view path, bool is_folder);

    std::vector<Pattern> patterns_;
};

/// The pattern that matches exactly `path`.
std::string literal_pattern(std::string_view path);

} // namespace lockstep
