#include "project/environment/cache_upkeep.hpp"

#include "base/lists.hpp"
#include "cache/shared.hpp"
#include "deploy/slurm/job_packs.hpp"

namespace lockstep {
namespace {

CacheChange change_of(const Session& session) {
    return session.dry_run ? CacheChange::dry_run : CacheChange::apply;
}

CacheUsage prune_everything(const Session& session, CacheChange change) {
    CacheUsage freed = prune_cache(session.cache(), session.reporter, change);
    return freed += slurm::prune_job_packs(session.cache(), change);
}

SharedCacheState state_of_shared(const Cache& shared) {
    const std::string problem = shared_cache_problem(shared);
    return {shared.root(), problem.empty() ? count_stored_packages(shared) : 0, problem};
}

} // namespace

CacheOverview survey_cache(const Session& session) {
    const Cache cache = session.cache();
    return {.stored = store_usage(cache),
            .total = usage_inside(cache.root()),
            .fetched = usage_inside(cache.fetched()),
            .built = build_files_usage(cache),
            .unused = prune_everything(session, CacheChange::dry_run),
            .users = cache_users(cache),
            .shared = transformed(cache.shared(), state_of_shared)};
}

StoreCheck check_cache(const Session& session) {
    return check_store(session.cache(), std::nullopt, session.reporter, change_of(session));
}

CacheUsage prune_unused(const Session& session) {
    return prune_everything(session, change_of(session));
}

} // namespace lockstep
