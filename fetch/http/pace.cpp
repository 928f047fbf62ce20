#include "fetch/http/pace.hpp"

#include <algorithm>

namespace lockstep::fetch {

Pace::Turn Pace::take_turn(Time now) {
    if (rounds_without_answer_ > patience_) {
        return {now, round_};
    }
    const Time start = std::max(now, next_start_);
    next_start_ = start + gap_;
    return {start, round_};
}

bool Pace::note_refusal(const Turn& turn, Time resume) {
    constexpr std::chrono::microseconds narrowest{10'000};
    constexpr std::chrono::microseconds widest{2'000'000};
    if (!holds(turn)) {
        return false;
    }
    ++round_;
    next_start_ = resume;
    // A host that stays closed for a while says nothing new about its rate.
    if (rounds_without_answer_++ == 0) {
        gap_ = std::clamp(gap_ * 3 / 2, narrowest, widest);
    }
    return true;
}

void Pace::note_answer() {
    ++answers_;
    rounds_without_answer_ = 0;
    gap_ = gap_ * 199 / 200;
}

} // namespace lockstep::fetch
