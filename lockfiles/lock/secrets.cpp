#include "lockfiles/lock/secrets.hpp"

#include "base/document/toml_text.hpp"
#include "lockfiles/manifest/literal_secrets.hpp"
#include "lockfiles/spec/settings.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

/// The first package, at any depth, that has a secret in its own address or in a requirement's.
std::optional<pypi::Requirement> secret_request(const std::vector<LockedPackage>& packages) {
    for (const LockedPackage* package : with_build_packages(packages)) {
        if (package->url && holds_query_secret(*package->url)) {
            return pypi::Requirement{.name = package->name, .url = *package->url};
        }
        for (const LockedRequirement& requirement : package->requirements) {
            if (holds_query_secret(requirement.str())) {
                return requirement.parse();
            }
        }
    }
    return std::nullopt;
}

} // namespace

void reject_secrets_of_packages(const LockedTarget& target) {
    if (const auto request = secret_request(target.packages)) {
        SecretNamer namer;
        const std::string line = request->name + " @ " + namer.in_addresses(request->url);
        throw Error(ErrorCode::invalid_input,
                    fmt::format("a package requires `{}` from an address that holds a secret",
                                request->name),
                    {why_not_in_lock},
                    fmt::format("add `overrides = [{}]` {}{}", toml_quote(line),
                                target.spec.manifest.top(), export_advice(namer)));
    }
}

std::optional<Error> secret_in_lock(const LockedTarget& target, std::string_view holder,
                                    Copied copied) {
    std::vector<LiteralSecret> secrets = literal_secrets(settings().write(target.spec));
    std::erase_if(secrets,
                  [&](auto& one) { return one.is_variable && copied == Copied::addresses; });
    const auto request = secret_request(target.packages);
    if (secrets.empty() && !request) {
        return std::nullopt;
    }
    const std::string name = secrets.empty() ? request->name : secrets.front().key;
    return Error(ErrorCode::invalid_input,
                 fmt::format("`{}` in target `{}` spells out a secret, which {} would pass on",
                             name, target.spec.name, holder),
                 {},
                 secrets.empty()
                     ? "`lockstep lock --upgrade-package " + name + "` shows what to write"
                     : "in the manifest, " + secrets.front().refusal.hint() +
                           "\nthen run `lockstep lock`");
}

void reject_secrets_in_lock(const LockedTarget& target, std::string_view holder, Copied copied) {
    if (auto failure = secret_in_lock(target, holder, copied)) {
        throw std::move(*failure);
    }
}

} // namespace lockstep
