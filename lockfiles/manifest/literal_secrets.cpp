#include "lockfiles/manifest/literal_secrets.hpp"

#include "base/document/toml_text.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "lockfiles/spec/setting_values.hpp"
#include "lockfiles/spec/settings.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

std::string as_variable_name(std::string_view text) {
    const std::string name = in_variable_spelling(text);
    return name.empty() || is_digit(name.front()) ? "HOST_" + name : name;
}

std::string description_of(const AddressSecret& secret) {
    const std::string what = secret.kind == AddressSecret::Kind::password ? "password"
                             : secret.kind != AddressSecret::Kind::query
                                 ? "token"
                                 : fmt::format("`{}=`", split(secret.field, '=')[0]);
    return fmt::format("the {} for `{}`", what, printable(secret.host));
}

/// `NAME` for the `$NAME` that conda and shells expand, if it is a secret's name; else "".
std::string_view name_after_dollar(std::string_view value) {
    const std::string_view name = value.substr(value.empty() ? 0 : 1);
    return value.starts_with('$') && is_secret_name(name) && as_variable_name(name) == name ? name
                                                                                            : "";
}

/// The end of `text` from the `://` of its last URL, or "".
std::string_view from_last_url(std::string_view text) {
    std::size_t last = text.size();
    for (auto at = find_url(text); at != text.npos; at = find_url(text, at + 1)) {
        last = at;
    }
    return text.substr(last);
}

/// Adds the refusal for a variable or a build setting of `target`, if it spells out a secret.
void check_value(const TomlValue& entry, const std::string& target,
                 std::vector<LiteralSecret>& found) {
    if (is_public(entry) || !needs_public(entry.key, read_variable(entry))) {
        return;
    }
    SecretNamer namer;
    const std::string text = toml_quote(namer.in_value(entry.key, read_variable(entry)));
    const std::string hint =
        fmt::format("write `{0} = {1}` in its place{2}\nif it is no secret, write "
                    "`{0} = {{ value = \"...\", public = true }}`",
                    toml_key(entry.key), text, export_advice(namer));
    found.push_back({target, entry.key, true,
                     entry.error(fmt::format("the value of `{}` holds a secret", entry.key),
                                 {why_not_in_lock}, hint)});
}

/// The same for all that lies within the setting `key`, addresses included.
void search_setting(const TomlValue& value, const std::string& key, const std::string& target,
                    std::vector<LiteralSecret>& found) {
    const bool holds_values = value.has_key("variables") || value.has_key("config-settings");
    for (const TomlValue& item : value.items) {
        if (holds_values && value.is_table()) {
            check_value(item, target, found);
        } else {
            search_setting(item, item.key.empty() ? key : item.key, target, found);
        }
    }
    if (holds_query_secret(value.text)) {
        SecretNamer namer;
        const std::string text = toml_quote(namer.in_addresses(value.text));
        const std::string line = value.key.empty() ? text : toml_key(key) + " = " + text;
        const std::string hint =
            fmt::format("write `{}` in its place{}", line, export_advice(namer));
        found.push_back({target, key, false,
                         value.error(fmt::format("an address in `{}` holds a secret", key),
                                     {why_not_in_lock}, hint)});
    }
}

} // namespace

bool holds_query_secret(std::string_view text) {
    return std::ranges::any_of(address_secrets(text), [](const AddressSecret& secret) {
        return !secret.is_login() && secret.is_literal();
    });
}

std::string export_advice(const SecretNamer& namer) {
    std::vector<std::string> commands;
    for (const SecretNamer::Named& secret : namer.named()) {
        commands.push_back(fmt::format("`export {}=...`", secret.name));
    }
    return commands.empty() ? "" : ", and set it with " + list_in_words(commands);
}

SecretNamer::SecretNamer(std::string manifest, Variables variables)
    : manifest_(std::move(manifest)), variables_(std::move(variables)) {}

bool SecretNamer::is_free(const std::string& name, std::string_view value,
                          const std::string& context) const {
    if (const auto own = std::ranges::find(named_, name, &Named::name); own != named_.end()) {
        return own->value == value;
    }
    return manifest_.find(context) != std::string::npos ||
           (manifest_.find("${" + name + "}") == std::string::npos && !variables_.contains(name));
}

void SecretNamer::record(Named secret) {
    if (std::ranges::count(named_, secret.name, &Named::name) == 0) {
        named_.push_back(std::move(secret));
    }
}

std::string SecretNamer::in_addresses(std::string_view text) {
    const Variables known = secret_variables(variables_);
    std::string result;
    std::size_t done = 0;
    for (const AddressSecret& secret : address_secrets(text)) {
        if (!secret.is_literal()) {
            continue;
        }
        const auto start = static_cast<std::size_t>(secret.value.data() - text.data());
        result += text.substr(done, start - done);
        done = start + secret.value.size();
        std::string name(name_after_dollar(secret.value));
        const auto lender = std::ranges::find_if(
            known, [&](const auto& entry) { return entry.second == secret.value; });
        const std::string ending =
            secret.kind == AddressSecret::Kind::password ? "PASSWORD" : "TOKEN";
        // The same place in the manifest has the same secret: a login's host, or a query's file.
        const bool is_in_login = secret.field.ends_with('@');
        const std::string before = is_in_login
                                       ? std::string(secret.field.begin(), secret.value.begin())
                                       : std::string(from_last_url(result));
        const std::string after = is_in_login ? "@" + std::string(secret.host) : "";
        const bool has_name = !name.empty();
        name = has_name || lender == known.end() ? name : lender->first;
        for (int count = 1; name.empty(); ++count) {
            name = fmt::format("{}{}_{}", as_variable_name(secret.host),
                               count == 1 ? "" : fmt::format("_{}", count), ending);
            name = is_free(name, secret.value, before + "${" + name + "}" + after) ? name : "";
        }
        if (!has_name) {
            record({name, std::string(secret.value), description_of(secret)});
        }
        result += "${" + name + "}";
    }
    return result.append(text.substr(done));
}

std::string SecretNamer::in_value(const std::string& key, std::string_view value) {
    if (!is_secret_value(key, value)) {
        return in_addresses(value);
    }
    const bool is_name = leading_word(key, "_") == key;
    const std::string name =
        is_name ? key : as_variable_name(key.substr(key.find_first_not_of('-')));
    record({name, std::string(value), fmt::format("the value of `{}`", printable(key))});
    return "${" + name + "}";
}

std::vector<LiteralSecret> literal_secrets(const TomlValue& scope) {
    std::vector<LiteralSecret> found;
    for (const Field<TargetSpec>& row : settings().rows()) {
        if (const TomlValue* setting = scope.find(row.key)) {
            search_setting(*setting, setting->key, scope.key, found);
        }
    }
    return found;
}

} // namespace lockstep
