#pragma once

#include "cli/render/bench.hpp"
#include "cli/render/document.hpp"

namespace lockstep::cli {

// The options that several commands take, each bound to the given struct.

Option frozen_option(bool& frozen);
Options trust_options(LockTrust& trust);
Options group_options(GroupChoice& choice);
/// `--prefix` and the trust.
Options environment_options(EnvironmentChoice& choice);
/// Those and `--no-sync`.
Options use_options(EnvironmentChoice& choice);
Option image_option(EnvironmentChoice& choice);

Options document_options(DocumentOptions& options);

Option only_option(std::vector<std::string>& only);
Options measuring_options(Measuring& measuring);
Option threads_option(std::vector<std::string>& threads);
Options verdict_options(VerdictOptions& options);

} // namespace lockstep::cli
