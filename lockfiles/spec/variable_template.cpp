#include "lockfiles/spec/variable_template.hpp"

#include "base/document/toml_text.hpp"
#include "base/error.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>

namespace lockstep {
namespace {

using VariableParts = std::vector<VariablePart>;

constexpr int deepest_default = 8;

/// The variable's name with which `text` starts, or "".
std::string_view leading_name(std::string_view text) {
    return text.empty() || is_digit(text.front()) ? "" : leading_word(text, "_");
}

void append_plain(VariableParts& parts, std::string_view text) {
    if (parts.empty() || !parts.back().name.empty()) {
        parts.push_back({.fallback = ""});
    }
    *parts.back().fallback += text;
}

/// Reads a value. A `$` that starts no reference is plain text, and is noted if it seems meant to.
class TemplateReader {
public:
    explicit TemplateReader(std::string_view text) : text_(text) { parts = read_parts(0); }

    VariableParts parts;
    std::set<std::size_t> bare;      ///< where a `$NAME` starts
    std::set<std::size_t> malformed; ///< where a `${` starts no reference

private:
    bool skip(std::string_view word) {
        const bool is_next = text_.substr(at_).starts_with(word);
        at_ += is_next ? word.size() : 0;
        return is_next;
    }

    /// Reads to the end or, inside a default, up to its `}`.
    VariableParts read_parts(int depth) {
        VariableParts read;
        while (at_ < text_.size() && (depth == 0 || text_[at_] != '}')) {
            if (skip("$$")) {
                append_plain(read, "$");
            } else if (auto reference = read_reference(depth)) {
                read.push_back(std::move(*reference));
            } else {
                if (text_[at_] == '$' && !leading_name(text_.substr(at_ + 1)).empty()) {
                    bare.insert(at_);
                }
                append_plain(read, text_.substr(at_++, 1));
            }
        }
        return read;
    }

    std::optional<VariablePart> read_reference(int depth) {
        const std::size_t start = at_;
        if (malformed.contains(start) || !skip("${")) {
            return std::nullopt;
        }
        VariablePart part{.name = std::string(leading_name(text_.substr(at_)))};
        at_ += part.name.size();
        if (depth < deepest_default && skip(":-")) {
            VariableParts inner = read_parts(depth + 1);
            if (inner.empty() || (inner.size() == 1 && inner.front().name.empty())) {
                part.fallback = inner.empty() ? "" : inner.front().fallback;
            } else {
                part.otherwise = std::move(inner);
            }
        }
        if (!part.name.empty() && skip("}")) {
            return part;
        }
        at_ = start;
        malformed.insert(start);
        return std::nullopt;
    }

    std::string_view text_;
    std::size_t at_ = 0;
};

bool is_list_separator(char c) {
    return c == ':' || c == ';' || c == ',' || c == ' ';
}

/// Moves one separator into the part at `index`, if that part is a whole item of a list.
void take_separator(VariableParts& parts, std::size_t index) {
    const auto plain = [&parts](std::size_t i) {
        const bool is_plain = parts[i].name.empty() && !parts[i].fallback->empty();
        return is_plain ? &*parts[i].fallback : nullptr;
    };
    const bool is_first = index == 0;
    const bool is_last = index + 1 == parts.size();
    std::string* left = is_first ? nullptr : plain(index - 1);
    std::string* right = is_last ? nullptr : plain(index + 1);
    if ((!is_first && (left == nullptr || !is_list_separator(left->back()))) ||
        (!is_last && (right == nullptr || !is_list_separator(right->front())))) {
        return;
    }
    if (left != nullptr) {
        parts[index].before = left->back();
        left->pop_back();
    } else if (right != nullptr) {
        parts[index].after = right->front();
        right->erase(0, 1);
    }
}

void excuse_own_name(VariableParts& parts, const std::string& name) {
    for (std::size_t i = 0; i < parts.size(); ++i) {
        VariablePart& part = parts[i];
        if (!part.otherwise.empty()) {
            excuse_own_name(part.otherwise, name);
        } else if (part.name == name && part.fallback.value_or("").empty()) {
            part.fallback = "";
            take_separator(parts, i);
        }
    }
    std::erase(parts, VariablePart{.fallback = ""});
}

/// Sorts a table so that each entry follows those that it refers to.
class EvaluationOrder {
public:
    explicit EvaluationOrder(const std::map<std::string, std::string>& table) : table_(table) {
        for (const auto& entry : table) {
            visit(entry.first);
        }
    }

    std::vector<std::string> names;
    std::vector<std::string> first_cycle;
    std::set<std::string> in_cycles;

private:
    void visit(const std::string& name) {
        if (const auto again = std::ranges::find(path_, name); again != path_.end()) {
            in_cycles.insert(again, path_.end());
            if (first_cycle.empty()) {
                first_cycle.assign(again, path_.end());
            }
        }
        if (!seen_.insert(name).second) {
            return;
        }
        path_.push_back(name);
        for (const std::string& other : names_needed(variable_parts(name, table_.at(name)))) {
            if (other != name && other != prefix_variable && table_.contains(other)) {
                visit(other);
            }
        }
        path_.pop_back();
        names.push_back(name);
    }

    const std::map<std::string, std::string>& table_;
    std::vector<std::string> path_;
    std::set<std::string> seen_;
};

/// `text` with each `$` at `places` made a plain dollar, or else the start of a reference.
std::string respelled(std::string text, const std::set<std::size_t>& places, bool as_references) {
    for (auto place = places.rbegin(); place != places.rend(); ++place) {
        if (as_references) {
            text.insert(*place + 1 + leading_name(text.substr(*place + 1)).size(), "}");
        }
        text.insert(*place + 1, as_references ? "{" : "$");
    }
    return text;
}

} // namespace

bool VariablePart::operator==(const VariablePart& other) const = default;

std::vector<VariablePart> variable_parts(const std::string& name, std::string_view text) {
    VariableParts parts = TemplateReader(text).parts;
    if (name != prefix_variable) {
        excuse_own_name(parts, name);
    }
    return parts;
}

std::vector<VariableTemplate> variable_templates(const TargetSpec& spec) {
    const EvaluationOrder order(spec.environment.variables);
    std::vector<VariableTemplate> templates;
    for (const std::string& name : order.names) {
        const std::string& text = spec.environment.variables.at(name);
        VariableParts parts = order.in_cycles.contains(name) ? VariableParts{{.fallback = text}}
                                                             : variable_parts(name, text);
        if (parts != VariableParts{{.name = name, .fallback = ""}}) {
            templates.push_back({name, std::move(parts)});
        }
    }
    return templates;
}

std::set<std::string> names_needed(const std::vector<VariablePart>& parts) {
    std::set<std::string> names;
    for (const VariablePart& part : parts) {
        names.insert(part.name);
        names.merge(names_needed(part.otherwise));
    }
    names.erase("");
    return names;
}

std::string evaluate(const VariableTemplate& variable, const Variables& variables,
                     const std::string& prefix) {
    std::string result;
    for (const VariablePart& part : variable.parts) {
        const std::string value = part.name == prefix_variable ? prefix
                                  : part.name.empty() ? ""
                                                      : lockstep::variable(variables, part.name);
        if (!value.empty()) {
            result += part.before + value + part.after;
        } else if (part.fallback) {
            result += *part.fallback;
        } else if (!part.otherwise.empty()) {
            result += evaluate({variable.name, part.otherwise}, variables, prefix);
        } else if (!variables.contains(part.name)) {
            throw unset_variable(variable.name, part.name);
        }
    }
    return result;
}

std::optional<std::string> fixed_value(const VariableTemplate& variable,
                                       const std::optional<std::string>& prefix) {
    const bool is_fixed = std::ranges::all_of(variable.parts, [&](const VariablePart& part) {
        return part.name.empty() || (prefix && part.name == prefix_variable);
    });
    return is_fixed ? std::optional(evaluate(variable, {}, prefix.value_or(""))) : std::nullopt;
}

Error unset_variable(const std::string& variable, const std::string& unset) {
    return {ErrorCode::invalid_input,
            fmt::format("the variable `{}` is not set", unset),
            {fmt::format("`{}` in `[variables]` is made from it", variable)},
            fmt::format("set it with `export {0}=...`, or give it a default in the manifest, as in "
                        "`${{{0}:-default}}`",
                        unset)};
}

void check_variable_text(const std::string& name, std::string_view text) {
    const TemplateReader read(text);
    std::set<std::size_t> stray = read.bare;
    stray.insert(read.malformed.begin(), read.malformed.end());
    const auto line = [&](const std::set<std::size_t>& places, bool as_references) {
        return name + " = " + toml_quote(respelled(std::string(text), places, as_references));
    };
    if (!read.malformed.empty()) {
        throw Error(ErrorCode::invalid_input,
                    fmt::format("the value of `{}` has a `${{` that starts no variable", name),
                    {"a variable is written `${NAME}` or `${NAME:-default}`"},
                    fmt::format("correct it or, to keep the text as it is, write `{}`",
                                line(stray, false)));
    }
    if (!read.bare.empty()) {
        throw Error(ErrorCode::invalid_input,
                    fmt::format("`${}` in the value of `{}` could be a variable or plain text",
                                leading_name(text.substr(*read.bare.begin() + 1)), name),
                    {},
                    fmt::format("write `{}` for the variable, or `{}` for the text",
                                line(stray, true), line(stray, false)));
    }
}

std::vector<std::string> variable_cycle(const std::map<std::string, std::string>& variables) {
    return EvaluationOrder(variables).first_cycle;
}

std::string imported_variable_text(const std::string& name, std::string_view text) {
    // A password may start with a dollar, so only a secret's name after one is a reference.
    const bool is_reference = text.starts_with('$') && is_secret_name(text.substr(1)) &&
                              leading_name(text.substr(1)) == text.substr(1);
    if (is_secret_name(name) && is_secret_value(name, text) && !is_reference) {
        return replace_all(text, "$", "$$");
    }
    // The dynamic loader gives `$ORIGIN` and `$LIB` their meanings, so they must arrive as they
    // are.
    std::string own = replace_all(text, "$$", "$$$$");
    own = replace_all(own, "${ORIGIN}", "$${ORIGIN}");
    const TemplateReader first(own);
    std::set<std::size_t> plain = first.malformed;
    for (const std::size_t place : first.bare) {
        const auto word = leading_name(std::string_view(own).substr(place + 1));
        if (word == "ORIGIN" ||
            (name.starts_with("LD_") && (word == "LIB" || word == "PLATFORM"))) {
            plain.insert(place);
        }
    }
    own = respelled(own, plain, false);
    return respelled(own, TemplateReader(own).bare, true);
}

} // namespace lockstep
