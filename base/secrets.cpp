#include "base/secrets.hpp"

#include "base/text.hpp"
#include "base/url.hpp"

#include <algorithm>

namespace lockstep {
namespace {

using SecretKind = AddressSecret::Kind;

constexpr std::string_view secret_mask = "***";
constexpr std::size_t nowhere = std::string_view::npos;

bool is_name_character(char c) {
    return is_alphanumeric(c) || c == '_';
}

bool ends_in_any(std::string_view text, std::initializer_list<std::string_view> endings) {
    return std::ranges::any_of(endings, [text](auto ending) { return text.ends_with(ending); });
}

std::string_view up_to_any(std::string_view text, std::string_view ends) {
    return text.substr(0, text.find_first_of(ends));
}

std::size_t offset_within(std::string_view text, std::string_view part) {
    return static_cast<std::size_t>(part.data() - text.data());
}

/// What is left of a value once the names of its `${NAME}` and `${NAME:-default}` are gone.
std::string beside_references(std::string_view value) {
    std::string rest;
    while (!value.empty()) {
        const std::string_view name =
            value.starts_with("${") ? up_to_any(value.substr(2), ":}") : "";
        const std::string_view after = value.substr(std::min(name.size() + 2, value.size()));
        const bool is_reference =
            is_word(name, "_") && (after.starts_with('}') || after.starts_with(":-"));
        const std::size_t length = is_reference ? name.size() + 2 : value.starts_with("$$") ? 2 : 1;
        rest += is_reference ? "" : value.substr(0, length);
        value.remove_prefix(length);
    }
    return rest;
}

/// The letters and digits of `value` beside its references, or all of a value that has none.
std::string spelled_out(std::string_view value) {
    std::string rest = beside_references(value);
    if (rest != value) {
        std::erase_if(rest, [](char c) { return !is_alphanumeric(c); });
    }
    return rest == secret_mask || rest == "..." ? "" : rest;
}

/// The length of the login before `@` in what follows `://`, or `nowhere`. This may find more than
/// UrlParts does: a password may have been pasted with a `/`, `?` or `#` in it, which shows in a
/// port that is no number.
std::size_t login_length(std::string_view rest, bool is_ssh) {
    const std::string_view authority = up_to_any(rest, "/?#");
    const std::size_t colon = authority.find(':');
    const std::size_t first = rest.find('@');
    const bool has_odd_port =
        !is_ssh && colon != nowhere && !authority.starts_with('[') &&
        beside_references(authority.substr(colon + 1)).find_first_not_of("0123456789:-}\"',)]") !=
            nowhere;
    if (first == nowhere || (first > authority.size() && !has_odd_port)) {
        return nowhere;
    }
    return rest.substr(0, rest.find_first_of("/?#", first)).rfind('@');
}

/// conda's token comes first in the path, or deeper on a server with a prefix. There it must look
/// like one, since `/t/` is also how archives file the projects that start with that letter.
std::string_view conda_token_field(std::string_view path) {
    for (auto at = path.find("/t/"); at != nowhere; at = path.find("/t/", at + 1)) {
        const std::string_view token = up_to_any(path.substr(at + 3), "/");
        const bool looks_like_one =
            token.starts_with("${") ||
            (token.size() >= 16 && !to_lower(token).starts_with('t') &&
             token.find('.') == nowhere && std::ranges::any_of(token, is_digit));
        if (!token.empty() && (at == 0 || looks_like_one)) {
            return path.substr(at, token.size() + 3);
        }
    }
    return {};
}

/// Cloudsmith's `/TOKEN/OWNER/REPOSITORY/` and Gemfury's `/TOKEN/ACCOUNT/`. Without a token, the
/// first has a fixed word there, and the second starts with the account, so its token must look
/// like one.
std::string_view leading_path_token(std::string_view host, std::string_view path) {
    const std::string_view first = up_to_any(path.substr(path.empty() ? 0 : 1), "/");
    if (path.size() <= first.size() + 2) {
        return {};
    }
    const std::string name = to_lower(host);
    if (name == "dl.cloudsmith.io") {
        return first == "public" || first == "basic" || first == "signed" ? "" : first;
    }
    const bool looks_like_one = first.size() >= 16 && to_lower(first) != first;
    return name.ends_with(".fury.io") && looks_like_one ? first : "";
}

bool is_secret_query_key(std::string_view key) {
    return ends_in_any(to_lower(key), {"token", "key", "sig", "signature", "secret", "password",
                                       "passwd", "pwd", "auth", "jwt"});
}

void add_secrets_of(std::string_view address, std::vector<AddressSecret>& secrets) {
    const std::string scheme = to_lower(up_to_any(address, ":"));
    const bool is_web = scheme.ends_with("http") || scheme.ends_with("https");
    const bool is_git = scheme.starts_with("git+");
    const std::string_view start = address.substr(scheme.size() + 3);
    const std::size_t login = login_length(start, scheme.ends_with("ssh"));
    // Quotes, markup and a marker's `;` end an address, though a password may hold them.
    const std::string_view rest =
        up_to_any(start.substr(login == nowhere ? 0 : login + 1), "\"';\\<>");
    address = address.substr(0, offset_within(address, rest) + rest.size());
    const auto add = [&](SecretKind kind, std::string_view value, std::string_view field) {
        secrets.push_back({kind, value, field, up_to_any(rest, ":/?#"), address});
    };
    if (login != nowhere) {
        const std::string_view whole = start.substr(0, login);
        const std::size_t user_end = whole.starts_with("${") ? whole.find('}') : 0;
        const std::string_view user = whole.substr(0, whole.find(':', user_end));
        const std::string_view password = whole.substr(std::min(user.size() + 1, whole.size()));
        if (!password.empty() && password != "x-oauth-basic") {
            add(SecretKind::password, password, start.substr(0, login + 1));
        } else if (is_web) {
            add(SecretKind::token, user, start.substr(0, login + 1));
        }
    }
    const UrlParts parts = UrlParts::from_path(rest.substr(up_to_any(rest, "/?#").size()));
    if (const auto field = conda_token_field(parts.path); is_web && !is_git && !field.empty()) {
        add(SecretKind::conda_token, field.substr(3), field);
    } else if (const auto token = leading_path_token(up_to_any(rest, ":/?#"), parts.path);
               is_web && !token.empty()) {
        add(SecretKind::path_token, token, token);
    }
    const std::string_view query = is_git ? up_to_any(parts.query, "@") : parts.query;
    for (const std::string_view field : split(query.substr(query.empty() ? 0 : 1), '&')) {
        const std::string_view key = up_to_any(field, "=");
        if (key.size() + 1 < field.size() && is_secret_query_key(key)) {
            add(SecretKind::query, field.substr(key.size() + 1), field);
        }
    }
}

/// Such as `alice` or `a.smith`, which some forges put into the addresses that they show.
bool is_like_a_person(std::string_view user) {
    return user.size() <= 16 && user.find_first_not_of("abcdefghijklmnopqrstuvwxyz.") == nowhere;
}

/// The address that `text` starts with. Messages put one in backticks, but a password may hold one.
std::string_view leading_address(std::string_view text) {
    const std::string_view word = up_to_any(text, " \t\r\n");
    const std::size_t login = word.substr(0, word.find('/', find_url(word) + 3)).rfind('@');
    return word.substr(0, word.find('`', login == nowhere ? 0 : login));
}

/// Whether a `${NAME:-default}` in `value` has a secret as its default.
bool has_secret_default(std::string_view value) {
    for (auto at = value.find("${"); at != nowhere; at = value.find("${", at + 1)) {
        const std::string_view reference = up_to_any(value.substr(at + 2), "}$");
        if (const auto split_at = reference.find(":-");
            split_at != nowhere &&
            is_secret_value(reference.substr(0, split_at), reference.substr(split_at + 2))) {
            return true;
        }
    }
    return false;
}

/// A part of a text, and what takes its place.
using TextEdit = std::optional<std::pair<std::string_view, std::string_view>>;

template <typename Edit>
std::string with_secrets_edited(std::string_view text, const Edit& edit) {
    std::string result;
    std::size_t done = 0;
    for (const AddressSecret& secret : address_secrets(text)) {
        if (const TextEdit change = edit(secret)) {
            const std::size_t start = offset_within(text, change->first);
            result.append(text.substr(done, start - done)).append(change->second);
            done = start + change->first.size();
        }
    }
    return result.append(text.substr(done));
}

TextEdit drop_written_login(const AddressSecret& secret) {
    const bool is_reference = beside_references(secret.value).starts_with('}') ||
                              beside_references(secret.value).starts_with(":-");
    const bool stays = is_reference && secret.value.ends_with('}') && !secret.is_literal();
    return secret.is_login() && !stays ? TextEdit({secret.field, ""}) : std::nullopt;
}

/// The value that `rest` assigns to the name before it, or "". Prose and requests such as
/// `pytoken=1.0` have these signs too, so a value without quotes needs a name like a variable's.
std::string_view assigned_value(std::string_view name, std::string_view rest) {
    const bool is_like_variable = name.starts_with("--") || to_lower(name) != name;
    rest.remove_prefix(rest.starts_with('"') || rest.starts_with('\'') ? 1 : 0);
    rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size()));
    if (rest.starts_with('=') || rest.starts_with(':')) {
        rest.remove_prefix(std::min(rest.find_first_not_of(' ', 1), rest.size()));
    } else if (!name.starts_with("--")) {
        return {};
    }
    if (rest.starts_with('"') || rest.starts_with('\'')) {
        std::size_t end = 1;
        while (end < rest.size() && rest[end] != rest[0] && rest[end] != '\n') {
            end += rest[0] == '"' && rest[end] == '\\' ? 2 : 1;
        }
        return rest.substr(1, end - 1);
    }
    const std::string_view word = up_to_any(rest, " \t\n`");
    const bool is_version = word.find_first_not_of("0123456789.*") == nowhere;
    const bool is_other = word.find_first_of("={-") == 0 || is_version;
    return !is_other && (is_like_variable || name.find_first_of("_-.") != nowhere) ? word : "";
}

std::string without_assigned_secrets(std::string_view text) {
    std::string result;
    while (!text.empty()) {
        const std::size_t length = leading_word(text, "_-.").size();
        const std::string_view name = text.substr(0, std::max<std::size_t>(length, 1));
        const bool is_reference = result.ends_with("${");
        result += name;
        text.remove_prefix(name.size());
        if (is_reference || !is_secret_name(name)) {
            continue;
        }
        const std::string_view value = assigned_value(name, text);
        const bool is_pin = is_digit(value.empty() ? ' ' : value.front()) &&
                            value.find('.') != nowhere && to_lower(name) == name;
        if (is_secret_value(name, value) && !is_pin) {
            result.append(text.substr(0, offset_within(text, value))).append(secret_mask);
            text.remove_prefix(offset_within(text, value) + value.size());
        }
    }
    return result;
}

} // namespace

bool AddressSecret::is_literal() const {
    return !spelled_out(value).empty() && !(kind == Kind::token && is_like_a_person(value));
}

std::vector<AddressSecret> address_secrets(std::string_view text) {
    std::vector<AddressSecret> secrets;
    std::size_t from = 0;
    for (auto mark = find_url(text); mark != nowhere; mark = find_url(text, from)) {
        std::size_t start = mark;
        while (start > from && (is_alphanumeric(text[start - 1]) || text[start - 1] == '+')) {
            --start;
        }
        const std::size_t count = secrets.size();
        // The bound keeps a text that is nothing but `://` from taking quadratic time.
        constexpr std::size_t longest = 8192;
        add_secrets_of(leading_address(text.substr(start, mark - start + longest)), secrets);
        from = mark + 3;
        if (secrets.size() > count) {
            from = offset_within(text, secrets.back().field) + secrets.back().field.size();
        }
    }
    return secrets;
}

bool is_secret_name(std::string_view name) {
    std::string folded = to_lower(name);
    std::ranges::replace(folded, '-', '_');
    return ends_in_any(folded,
                       {"token", "secret", "password", "api_key", "access_key", "secret_key"});
}

bool is_secret_value(std::string_view name, std::string_view value) {
    if (to_lower(name).ends_with("_proxy") && !holds_url(value)) {
        // A proxy's address needs no scheme.
        const std::string address = "http://" + std::string(value);
        return std::ranges::any_of(address_secrets(address), &AddressSecret::is_literal);
    }
    if (!is_secret_name(name)) {
        return has_secret_default(value);
    }
    // A language model's settings, such as `EOS_TOKEN = "</s>"` or `MAX_TOKEN = "512"`.
    const bool is_marker = value.starts_with('<') && value.ends_with('>');
    if (to_lower(name).ends_with("token") && value.size() <= 16 &&
        (is_marker || (value.size() <= 4 && parse_unsigned(value)))) {
        return false;
    }
    const std::string spelled = to_lower(spelled_out(trim(value)));
    const auto harmless = split_words("0 1 true false yes no on off bearer basic");
    return !spelled.empty() && std::ranges::count(harmless, spelled) == 0;
}

std::string without_logins(std::string_view text) {
    return with_secrets_edited(text, drop_written_login);
}

std::string without_any_login(std::string_view text) {
    return with_secrets_edited(text, [](const AddressSecret& secret) {
        return secret.is_login() ? TextEdit({secret.field, ""}) : std::nullopt;
    });
}

std::string without_address_secrets(std::string_view text) {
    return with_secrets_edited(text, [](const AddressSecret& secret) {
        return !secret.is_login() && secret.is_literal() ? TextEdit({secret.value, secret_mask})
                                                         : drop_written_login(secret);
    });
}

std::string without_secrets(std::string_view text) {
    return without_assigned_secrets(without_address_secrets(text));
}

Variables secret_variables(const Variables& variables) {
    constexpr std::size_t shortest = 6;
    Variables secrets;
    for (const auto& [name, value] : variables) {
        if (trim(value).size() >= shortest && is_secret_value(name, value)) {
            secrets.emplace(name, trim(value));
        }
    }
    return secrets;
}

std::string with_names_for_values(std::string_view text, const Variables& secrets) {
    std::string result(text);
    for (const auto& [name, secret] : secrets) {
        for (const std::string& value : {secret, percent_encode(secret)}) {
            for (auto at = result.find(value); at != nowhere; at = result.find(value, at + 1)) {
                const std::size_t end = at + value.size();
                if ((at == 0 || !is_name_character(result[at - 1])) &&
                    (end == result.size() || !is_name_character(result[end]))) {
                    result.replace(at, value.size(), "${" + name + "}");
                    at += name.size() + 2;
                }
            }
        }
    }
    return result;
}

std::string with_names_in_addresses(std::string text, const Variables& secrets) {
    for (auto at = find_url(text); at != std::string::npos; at = find_url(text, at + 1)) {
        const std::size_t length = text.find_first_of(" \n`\"<", at) - at;
        text.replace(at, length, with_names_for_values(text.substr(at, length), secrets));
    }
    return text;
}

std::string expand_address(std::string_view address, const Variables& variables) {
    const auto secrets = address_secrets(address);
    if (secrets.empty() || !secrets.front().field.ends_with('@') || !secrets.front().is_login()) {
        return expand_variables(address, variables);
    }
    const std::string_view login = secrets.front().field;
    const std::size_t start = offset_within(address, login);
    // A value that is escaped already, as pip needs it, stays as it is.
    const std::string expanded = expand_variables(login.substr(0, login.size() - 1), variables);
    return expand_variables(address.substr(0, start), variables) + percent_encode(expanded, "%:") +
           expand_variables(address.substr(start + login.size() - 1), variables);
}

} // namespace lockstep
