// Resident kernels for hsa-dispatch: a kernel that stays on the GPU and takes calls through memory.
// SPDX-License-Identifier: MIT OR Apache-2.0
//
//   __device__ float dot(const float *a, const float *b, unsigned n) { ... }
//   HSAD_RESIDENT(worker, dot, hsad::on_wave(peek), hsad::on_grid(step))
//
// This makes the kernel `worker`, and records the functions' signatures for the host. It needs only
// HIP as clang or hipcc compiles it, from C++11 on, with or without HIP's headers.
//
//   Listed as          Who calls the function              They meet at
//   hsad::on_wave(f)   The first wave of the first group
//   f                  The first group                     hsad::sync_group()
//   hsad::on_grid(f)   Every group                         hsad::sync_grid()
//
// The host gets the value that the first work-item returns, of up to 28 bytes. Calls run one after
// the other, and each sees what the earlier ones wrote to memory. LDS does not outlast a call.
#ifndef HSAD_RESIDENT_H
#define HSAD_RESIDENT_H

// The largest group that a resident kernel is compiled for. A lower bound leaves it more registers.
#ifndef HSAD_RESIDENT_MAX_GROUP_SIZE
#define HSAD_RESIDENT_MAX_GROUP_SIZE 1024
#endif

#ifndef __device__
#define __device__ __attribute__((device))
#endif
#ifndef __shared__
#define __shared__ __attribute__((shared))
#endif
#define HSAD_INLINE __device__ inline __attribute__((always_inline))

namespace hsad {

typedef unsigned long long Word;

// All that depends on the GPU. Defining HSAD_RESIDENT_KERNEL first replaces it with one's own.
#ifndef HSAD_RESIDENT_KERNEL
#define HSAD_RESIDENT_KERNEL \
  __attribute__((global, amdgpu_flat_work_group_size(1, HSAD_RESIDENT_MAX_GROUP_SIZE)))
namespace chip {
typedef __attribute__((address_space(1))) Word GlobalWord;
enum { AGENT_SCOPE = 4, NOT_EQUAL = 33 };

HSAD_INLINE unsigned item() { return __builtin_amdgcn_workitem_id_x(); }
HSAD_INLINE unsigned group() { return __builtin_amdgcn_workgroup_id_x(); }
#if defined(__GFX8__) || defined(__GFX9__)
HSAD_INLINE unsigned lanes() { return 64; }  // Before clang 20, the builtin is no constant.
#else
HSAD_INLINE unsigned lanes() { return __builtin_amdgcn_wavefrontsize(); }
#endif
// Keeps the compiler from working out what follows from a value ahead of time, which takes registers.
HSAD_INLINE unsigned hidden(unsigned value) {
#ifdef __HIP_DEVICE_COMPILE__
  asm volatile("" : "+v"(value));
#endif
  return value;
}
// The first lane's value, and the same for one that all lanes are known to have.
HSAD_INLINE unsigned first(unsigned value) { return __builtin_amdgcn_readfirstlane(value); }
HSAD_INLINE unsigned uniform(unsigned value) { return first(value); }
// How many lanes, from the first on, pass the test.
HSAD_INLINE unsigned leading(bool passes) {
  Word failed = __builtin_amdgcn_uicmp(!passes, 0, NOT_EQUAL);
  return failed ? __builtin_ctzll(failed) : lanes();
}

// Relaxed atomics on memory that the host shares, and on memory that only the groups do.
HSAD_INLINE Word load_system(const Word *at) { return __atomic_load_n((GlobalWord *)at, __ATOMIC_RELAXED); }
HSAD_INLINE void store_system(Word *at, Word word) { __atomic_store_n((GlobalWord *)at, word, __ATOMIC_RELAXED); }
HSAD_INLINE Word load_agent(const Word *at) { return __hip_atomic_load((GlobalWord *)at, __ATOMIC_RELAXED, AGENT_SCOPE); }
HSAD_INLINE void store_agent(Word *at, Word word) { __hip_atomic_store((GlobalWord *)at, word, __ATOMIC_RELAXED, AGENT_SCOPE); }
HSAD_INLINE Word increment(Word *at) { return __hip_atomic_fetch_add((GlobalWord *)at, 1, __ATOMIC_RELAXED, AGENT_SCOPE); }

// Fences leave the scalar cache alone, as the compiler takes what it holds to be constant.
HSAD_INLINE void forget_scalars() {
#if defined(__GFX12__)
  asm volatile("s_dcache_inv\ns_wait_kmcnt 0" ::: "memory");
#elif defined(__HIP_DEVICE_COMPILE__)
  asm volatile("s_dcache_inv\ns_waitcnt lgkmcnt(0)" ::: "memory");
#endif
}
// Where no store is pending, clang 19 drops the wait for a release's own write-back of the cache.
HSAD_INLINE void finish_release() {
#if defined(__GFX12__)
  asm volatile("s_wait_storecnt 0" ::: "memory");
#elif defined(__HIP_DEVICE_COMPILE__)
  asm volatile("s_waitcnt vmcnt(0)" ::: "memory");
#endif
}
HSAD_INLINE void acquire_system() { __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, ""); }
HSAD_INLINE void release_system() { __builtin_amdgcn_fence(__ATOMIC_RELEASE, ""), finish_release(); }
HSAD_INLINE void acquire_agent() { __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent"); }
HSAD_INLINE void release_agent() { __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent"), finish_release(); }
HSAD_INLINE void sync_wave() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
HSAD_INLINE void sync_group() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

HSAD_INLINE void pause() { __builtin_amdgcn_s_sleep(1); }
// About 0.2 µs. In twice that, the host can read an answer and write the next request.
HSAD_INLINE void pause_for_host() { __builtin_amdgcn_s_sleep(6); }
// The counter whose rate the runtime reports.
HSAD_INLINE Word ticks() {
#if __has_builtin(__builtin_readsteadycounter)
  return __builtin_readsteadycounter();
#elif defined(__GFX11__) || defined(__GFX12__)
  return __builtin_amdgcn_s_sendmsg_rtnl(0x83);
#else
  return __builtin_amdgcn_s_memrealtime();
#endif
}
}  // namespace chip
#endif

// The protocol, whose other end and full description are in the library's `resident/ring.rs`.
// Every word that crosses the link has 4 bytes of data below a tag that says whether it is new.
namespace protocol {

constexpr unsigned
  VERSION = 1,
  // A request's first word: its operation from bit 16, its length in words from bit 8, and these.
  ACQUIRE = 1, RELEASE = 2,
  LEAVE = 0, SIGNAL = 1, AWAIT = 2, FIRST_FUNCTION = 3,
  LONGEST_REQUEST = 255,
  ANSWER_WORDS = 8,
  // The most words that one read of the link brings, and those of a cache line.
  WINDOW = 512, LINE = 16,
  POLLS_PER_LOOK_AT_CLOCK = 8,
  // Places in `Link::groups_memory`, each in a cache line of its own.
  ROUNDS_DONE = 0, ROUNDS_ANSWERED = LINE, ARRIVALS = 2 * LINE, GRID_BARRIER = 3 * LINE, RELAY = 4 * LINE,
  // The words of a relayed request before the request itself: its `Place`.
  PLACE_WORDS = 2;
enum Crew : unsigned { WAVE = 1, GROUP = 2, GRID = 3 };

// The kernel's one argument.
struct Link {
  const Word *requests;
  Word *answers;
  Word *groups_memory;
  Word idle_ticks;
  unsigned request_mask, answer_mask, groups, group_size;
};

// A request's number, and a position in the ring of requests. Both wrap.
struct Place { unsigned number, position; };

struct Lds {
  Word *groups_memory;
  unsigned groups, group_size;
  // The first word of the request for the whole group, and where that is in `words`.
  unsigned header, start;
  // The data of the words last read. The one beyond them is read, and not used.
  unsigned words[WINDOW + 1];
};

HSAD_INLINE Lds &lds() {
  static __shared__ Lds instance;
  return instance;
}

HSAD_INLINE Word tagged(unsigned tag, unsigned data) { return Word(tag) << 32 | data; }
HSAD_INLINE unsigned tag_of(Word word) { return unsigned(word >> 32); }
HSAD_INLINE Word uniform_word(Word word) { return tagged(chip::uniform(tag_of(word)), chip::uniform(unsigned(word))); }

// Signatures.

template <class T> struct Words { static constexpr unsigned value = (sizeof(T) + 3) / 4; };
constexpr unsigned larger(unsigned a, unsigned b) { return a > b ? a : b; }
constexpr unsigned log2(unsigned n) { return n > 1 ? 1 + log2(n / 2) : 0; }

// The letter and the size of a number, and zeros for any other type, which may be incomplete.
template <class T> struct Number { static constexpr unsigned letter = 0, size = 0; };
#define HSAD_NUMBER(type, its_letter) \
  template <> struct Number<type> { static constexpr unsigned letter = its_letter, size = sizeof(type); };
#define HSAD_INTEGERS(type) HSAD_NUMBER(signed type, 'i') HSAD_NUMBER(unsigned type, 'u')
HSAD_INTEGERS(char) HSAD_INTEGERS(short) HSAD_INTEGERS(int) HSAD_INTEGERS(long) HSAD_INTEGERS(long long)
HSAD_NUMBER(char, 'i') HSAD_NUMBER(bool, 'b') HSAD_NUMBER(float, 'f') HSAD_NUMBER(double, 'f')
#ifdef __HIP_DEVICE_COMPILE__
HSAD_NUMBER(_Float16, 'f')
#endif
#undef HSAD_INTEGERS
#undef HSAD_NUMBER

// A type as the host learns of it, which `resident/function.rs` describes.
template <class T> struct Code {
  static_assert(__is_trivially_copyable(T), "arguments and results are copied as bytes");
  static constexpr unsigned letter = Number<T>::letter != 0 ? Number<T>::letter : __is_enum(T) ? 'i' : 's';
  static constexpr unsigned value = letter << 24 | log2(alignof(T)) << 16 | sizeof(T);
};
template <class T> struct Code<T *> { static constexpr unsigned value = 'p' << 24 | Number<T>::letter << 16 | Number<T>::size; };
template <class T> struct Code<const T *> { static constexpr unsigned value = 'c' << 24 | (Code<T *>::value & 0xffffff); };
template <class T> struct Code<T &> { static_assert(sizeof(T) == 0, "pass a pointer, not a reference"); };
template <> struct Code<void> { static constexpr unsigned value = 0; };

// Reads arguments of the types `T` from LDS, each padded to whole words, and calls a function.
template <class R, class... T> struct Arguments {
  static constexpr unsigned words = 0;
  template <class F, class... A> static HSAD_INLINE R call(F f, const unsigned *, const A &...a) { return f(a...); }
};
template <class R, class T, class... Rest> struct Arguments<R, T, Rest...> {
  static constexpr unsigned words = Words<T>::value + Arguments<R, Rest...>::words;
  template <class F, class... A> static HSAD_INLINE R call(F f, const unsigned *from, const A &...a) {
    // A union, as `T` may have no default constructor.
    union Bytes { unsigned words[Words<T>::value]; T value; HSAD_INLINE Bytes() {} } next;
#pragma unroll
    for (unsigned i = 0; i < Words<T>::value; i++) next.words[i] = chip::uniform(from[i]);
    return Arguments<R, Rest...>::call(f, from + Words<T>::value, a..., next.value);
  }
};

// Calls a function, and gives lane `i + 1` word `i` of what the first lane got.
template <class R> struct Result {
  static_assert(Words<R>::value < ANSWER_WORDS, "a result has at most 28 bytes");
  template <class... A> static HSAD_INLINE unsigned of(R (*f)(A...), const unsigned *arguments) {
    R value = Arguments<R, A...>::call(f, arguments);
    unsigned words[Words<R>::value] = {}, mine = 0;
    __builtin_memcpy(words, &value, sizeof value);
#pragma unroll
    for (unsigned i = 0; i < Words<R>::value; i++) {
      unsigned word = chip::first(words[i]);
      mine = chip::item() == i + 1 ? word : mine;
    }
    return mine;
  }
};
template <> struct Result<void> {
  template <class... A> static HSAD_INLINE unsigned of(void (*f)(A...), const unsigned *arguments) {
    return Arguments<void, A...>::call(f, arguments), 0;
  }
};

template <Crew kCrew, class R, class... A> struct Function {
  R (*pointer)(A...);
  static constexpr unsigned crew = kCrew, words = 1 + Arguments<R, A...>::words;
  static_assert(words <= LONGEST_REQUEST, "a function's arguments have at most 1016 bytes");
  struct Signature { unsigned codes[3 + sizeof...(A)] = {kCrew, sizeof...(A), Code<R>::value, Code<A>::value...}; };
  HSAD_INLINE unsigned operator()(const unsigned *arguments) const { return Result<R>::of(pointer, arguments); }
};

template <class F> HSAD_INLINE F with_crew(F function) { return function; }
template <class R, class... A> HSAD_INLINE Function<GROUP, R, A...> with_crew(R (*f)(A...)) { return {f}; }

// The functions of one kernel. Once all of this is inlined, the pointers are constants.
template <class... F> struct Functions {
  static constexpr unsigned longest = 3;
  struct Signatures { unsigned end = 0; };
  HSAD_INLINE Crew crew(unsigned) const { return WAVE; }
  template <bool kWave> HSAD_INLINE bool run(unsigned, const unsigned *, unsigned &) const { return false; }
  HSAD_INLINE Functions() {}
};
template <class F, class... Rest> struct Functions<F, Rest...> {
  typedef Functions<Rest...> Others;
  F function;
  Others others;
  static constexpr unsigned longest = larger(F::words, Others::longest);
  struct Signatures { typename F::Signature signature; typename Others::Signatures others; };
  HSAD_INLINE Crew crew(unsigned index) const { return index == 0 ? Crew(F::crew) : others.crew(index - 1); }
  // Runs a function if it is for one wave, or else if it is not. So each is inlined only once.
  template <bool kWave> HSAD_INLINE bool run(unsigned index, const unsigned *arguments, unsigned &result) const {
    if ((Crew(F::crew) == WAVE) == kWave && index == 0) return result = function(arguments), true;
    return others.template run<kWave>(index - 1, arguments, result);
  }
  HSAD_INLINE Functions(F first, Rest... rest) : function(first), others(rest...) {}
};

template <class... F> HSAD_INLINE auto functions(F... f) -> Functions<decltype(with_crew(f))...> {
  return {with_crew(f)...};
}

template <class List, unsigned kText> struct Table {
  unsigned version;
  typename List::Signatures signatures;
  char names[kText];
};

// Serving.

// The first wave of a group. That of the first group, the leader, is alone in polling the host.
template <class List> struct Server {
  // A poll reads a little more than any one request, so that it shows whether others are waiting.
  static constexpr unsigned NARROW = List::longest < 16 ? 16 : 32, RELAYED = PLACE_WORDS + List::longest;

  const Link link;
  // The next request, or while one runs, its number and the position after it.
  Place place;
  // Of `lds().words`, those from `start` to `end` are still to be run.
  unsigned start, end;
  bool reads_ahead;
  // Whether the first group has written or acquired what it has not released to the others yet.
  bool has_news;
  // Whether another group's answer to the last round may still be on its way.
  bool is_answer_open;
  // How many requests all groups have taken part in.
  Word rounds;

  HSAD_INLINE Word *resume_word() const { return link.answers + (link.answer_mask + 1) * ANSWER_WORDS; }

  HSAD_INLINE Server(const Link &link) : link(link), start(0), end(0), reads_ahead(false), has_news(false), is_answer_open(false) {
    Word saved = chip::group() == 0 && chip::item() < chip::lanes() ? chip::load_system(resume_word()) : 0;
    place = {chip::uniform(tag_of(saved)), chip::uniform(unsigned(saved))};
    rounds = link.groups > 1 ? uniform_word(chip::load_agent(link.groups_memory + ROUNDS_DONE)) : 0;
  }

  // Reads `kWords` from `place` on in one trip, and keeps those up to the first that is not new.
  template <unsigned kWords> HSAD_INLINE void fetch() {
    const unsigned lanes = chip::lanes(), lane = chip::hidden(chip::item());
    // Loads that share a line can wait for each other, so several start at a line, with old words.
    start = kWords < 64 ? 0 : place.position % LINE;
    const unsigned position = place.position - start + (kWords < 64 ? lane % kWords : lane);
    Word words[(kWords + 31) / 32];
#pragma unroll
    for (unsigned i = 0; i < (kWords + 31) / 32; i++) {
      // With 32 bits, an offset takes one register.
      unsigned offset = ((position + i * lanes) & link.request_mask) * unsigned(sizeof(Word));
      if (i * lanes < kWords) words[i] = chip::load_system((const Word *)((const char *)link.requests + offset));
    }
    // Or the compiler might wait for one load before it starts the next, to save registers.
    chip::sync_wave();
    const unsigned again = chip::hidden(position);
    end = 0;
#pragma unroll
    for (unsigned i = 0; i < (kWords + 31) / 32; i++) {
      if (i * lanes >= kWords) continue;
      bool is_new = tag_of(words[i]) == ((again + i * lanes) & ~link.request_mask) || (i == 0 && lane < start);
      unsigned count = chip::leading(is_new && (kWords >= 64 || lane < kWords));
      lds().words[i * lanes + lane] = unsigned(words[i]);
      end += end == i * lanes ? count : 0;
    }
    chip::sync_wave();
  }

  // Calls `ready` until it succeeds, and gives up after the idle time.
  template <class Ready> HSAD_INLINE bool poll(Ready ready) const {
    Word since = 0;
    for (unsigned polls = 1; !ready(); polls++) {
      if (polls % POLLS_PER_LOOK_AT_CLOCK == 0) {
        Word now = uniform_word(chip::ticks());
        if (since == 0) since = now;
        if (now - since >= link.idle_ticks) return false;
      }
      chip::pause();
    }
    return true;
  }

  // Whether LDS holds a whole request, and its first word.
  HSAD_INLINE bool has_request(unsigned &header) const {
    header = chip::uniform(lds().words[start]);
    return (start < end) & (start + (header >> 8 & 255) <= end);
  }

  struct Fetched {
    Server &server;
    unsigned &header;
    HSAD_INLINE bool operator()() const {
      if (server.reads_ahead) server.template fetch<WINDOW>(); else server.template fetch<NARROW>();
      server.reads_ahead = server.end - server.start >= NARROW;
      return server.has_request(header);
    }
  };

  struct Completed {
    const Word *signal;
    HSAD_INLINE bool operator()() const { return (long long)uniform_word(chip::load_system(signal)) <= 0; }
  };

  // Writes the words `from` to `to` of the answer. The first says that the request is done.
  HSAD_INLINE void write_answer(unsigned result, unsigned from, unsigned to) const {
    unsigned lane = chip::hidden(chip::item());
    Word *answer = link.answers + (place.number & link.answer_mask) * ANSWER_WORDS;
    const Word word = tagged(place.number, lane == 0 ? place.position : result);
    if (lane - from < to - from) chip::store_system(answer + lane, word);
  }

  HSAD_INLINE void answer(unsigned header, unsigned result) {
    if (__builtin_expect((header & RELEASE) | is_answer_open, 0)) {
      if (header & RELEASE) chip::release_system();
      write_answer(result, 0, ANSWER_WORDS);
      // The other answer must land before its slot comes round again. The host does not wait for this.
      if (is_answer_open) wait_until(ROUNDS_ANSWERED, unsigned(rounds)), is_answer_open = false;
    } else {
      write_answer(result, 0, ANSWER_WORDS);
    }
    place.number++;
  }

  HSAD_INLINE void wait_until(unsigned counter, unsigned value) const {
    while (chip::uniform(unsigned(chip::load_agent(link.groups_memory + counter))) != value) chip::pause();
    chip::acquire_agent();
  }

  // The leader waits for a call, and runs the library's own requests on the way. Returns false if
  // the kernel is to end.
  HSAD_INLINE bool find_call(unsigned &header) {
    for (;;) {
      if (!has_request(header)) {
        // A poll right behind an answer comes too early, and the next has to wait for its return.
        // Learning that a round has ended takes the leader half of that time.
        if (!reads_ahead) chip::pause_for_host();
        if (!reads_ahead && !is_answer_open) chip::pause_for_host();
        if (!poll(Fetched{*this, header})) return false;
      }
      const unsigned operation = header >> 16;
      Word *signal = operation == SIGNAL || operation == AWAIT ? (Word *)tagged(lds().words[start + 2], lds().words[start + 1]) : nullptr;
      if (operation == AWAIT && !poll(Completed{signal})) return false;
      if (header & ACQUIRE) chip::acquire_system(), chip::forget_scalars(), has_news = true;
      if (operation >= FIRST_FUNCTION) return true;
      if (operation == SIGNAL) {
        chip::release_system();
        if (chip::item() == 0) chip::store_system(signal, 0);
      }
      take(header);
      answer(header, 0);
      if (operation == LEAVE) return false;
    }
  }

  // Moves past the next request, and returns where it is in LDS.
  HSAD_INLINE unsigned take(unsigned header) {
    const unsigned at = start, length = header >> 8 & 255;
    start += length, place.position += length;
    return at;
  }

  // The leader runs calls until one needs more than its wave, and returns where that is in LDS.
  // Branches are most of what a short call costs, so all that is rare shares one.
  HSAD_INLINE unsigned lead(const List &list, unsigned &header) {
    for (;;) {
      unsigned result = 0;
      const bool is_whole = has_request(header), is_plain = (header >> 16 >= FIRST_FUNCTION) & !(header & ACQUIRE);
      if (__builtin_expect(!(is_whole & is_plain), 0) && !find_call(header)) break;
      const unsigned at = take(header);
      if (!list.template run<true>((header >> 16) - FIRST_FUNCTION, lds().words + at + 1, result)) return at;
      chip::sync_wave();
      has_news = true;
      answer(header, result);
    }
    // The kernel ends between two requests. The next one to be launched goes on from here.
    if (chip::item() == 0) chip::store_system(resume_word(), tagged(place.number, place.position));
    header = LEAVE << 16;
    return 0;
  }

  // The leader passes a request on to the other groups. It writes every word that they poll. What
  // the last round wrote needs no release here, as each group has made one before it arrived.
  HSAD_INLINE void relay(unsigned header, unsigned at) {
    if (has_news) chip::release_agent();
    has_news = false, rounds++;
    for (unsigned i = chip::hidden(chip::item()); i < RELAYED; i += chip::lanes()) {
      unsigned from = at + i - PLACE_WORDS, data = lds().words[from < WINDOW ? from : WINDOW];
      data = i == PLACE_WORDS ? header : data;
      data = i == 1 ? place.position : data;
      data = i == 0 ? place.number : data;
      chip::store_agent(link.groups_memory + RELAY + i, tagged(unsigned(rounds), data));
    }
  }

  // Another group waits for the relay, and returns where its request is in LDS.
  HSAD_INLINE unsigned follow(unsigned &header) {
    rounds++;
    for (unsigned base = 0; base < RELAYED; base += chip::lanes()) {
      unsigned i = base + chip::item() < RELAYED ? base + chip::item() : 0;
      Word word;
      while (word = chip::load_agent(link.groups_memory + RELAY + i), chip::leading(tag_of(word) == unsigned(rounds)) < chip::lanes())
        chip::pause();
      lds().words[base + chip::item()] = unsigned(word);
    }
    chip::acquire_agent();
    chip::forget_scalars();
    chip::sync_wave();
    place = {chip::uniform(lds().words[0]), chip::uniform(lds().words[1])};
    header = chip::uniform(lds().words[PLACE_WORDS]);
    return PLACE_WORDS;
  }

  // Ends a round. The last group to arrive answers, which spares the host a hop through the leader.
  HSAD_INLINE void arrive(unsigned header, unsigned result) {
    const bool is_call = header >> 16 != LEAVE;
    const unsigned all = unsigned(rounds) * link.groups;
    chip::release_agent();
    unsigned earlier = chip::item() == 0 ? unsigned(chip::increment(link.groups_memory + ARRIVALS)) : 0;
    if (is_call && chip::group() == 0) write_answer(result, 1, ANSWER_WORDS);
    if (chip::first(earlier) == all - 1) {
      chip::acquire_agent();
      if (header & RELEASE) chip::release_system();
      if (is_call) write_answer(0, 0, 1);
      if (chip::group() != 0) chip::release_agent();
      if (chip::item() == 0) chip::store_agent(link.groups_memory + ROUNDS_ANSWERED, rounds);
    }
    if (chip::group() != 0) return;
    wait_until(ARRIVALS, all);
    place.number++, is_answer_open = true;
    if (!is_call && chip::item() == 0) chip::store_agent(link.groups_memory + ROUNDS_DONE, rounds);
  }
};

template <class List> HSAD_INLINE void serve(const Link &link, const List &list) {
  const bool is_server = chip::first(chip::item()) == 0;
  Server<List> server(link);
  if (chip::item() == 0) lds().groups_memory = link.groups_memory, lds().groups = link.groups, lds().group_size = link.group_size;
  chip::sync_group();
  for (;;) {
    bool is_round = is_server;
    if (is_server) {
      unsigned header, at;
      if (chip::group() == 0) {
        at = server.lead(list, header);
        is_round = (link.groups > 1) & ((header >> 16 == LEAVE) | (list.crew((header >> 16) - FIRST_FUNCTION) == GRID));
        if (is_round) server.relay(header, at);
      } else {
        at = server.follow(header);
      }
      lds().header = header, lds().start = at;
    }
    chip::sync_group();
    unsigned header = chip::uniform(lds().header), operation = header >> 16, result = 0;
    list.template run<false>(operation - FIRST_FUNCTION, lds().words + chip::uniform(lds().start) + 1, result);
    chip::sync_group();
    if (is_round) server.arrive(header, result);
    if (operation == LEAVE) return;
    if (is_server && !is_round) server.answer(header, result), server.has_news = true;
  }
}
}  // namespace protocol

// For the list of HSAD_RESIDENT: the function runs on one wave, which is quickest, or on all groups.
template <class R, class... A> HSAD_INLINE protocol::Function<protocol::WAVE, R, A...> on_wave(R (*f)(A...)) { return {f}; }
template <class R, class... A> HSAD_INLINE protocol::Function<protocol::GRID, R, A...> on_grid(R (*f)(A...)) { return {f}; }

// Where a work-item is. With HIP's headers, threadIdx.x, blockDim.x, blockIdx.x and gridDim.x do too.
HSAD_INLINE unsigned item() { return chip::item(); }
HSAD_INLINE unsigned wave_size() { return chip::lanes(); }
HSAD_INLINE unsigned group_size() { return chip::uniform(protocol::lds().group_size); }
HSAD_INLINE unsigned group() { return chip::group(); }
HSAD_INLINE unsigned groups() { return chip::uniform(protocol::lds().groups); }

// Waits for the whole group, and sees what it wrote. Not for a function that runs on one wave.
HSAD_INLINE void sync_group() { chip::sync_group(); }

// Waits for every group, and sees what they wrote. Only for a function that runs on all of them.
HSAD_INLINE void sync_grid() {
  chip::sync_group();
  if (chip::first(item()) == 0 && groups() > 1) {
    Word *count = protocol::lds().groups_memory + protocol::GRID_BARRIER;
    chip::release_agent();
    if (item() == 0) {
      Word all = (chip::increment(count) / groups() + 1) * groups();
      while (chip::load_agent(count) < all) chip::pause();
    }
    chip::acquire_agent();
  }
  chip::sync_group();
}
}  // namespace hsad

// Only the GPU's half of a compilation has the table. The host finds it by the kernel's name.
#ifdef __HIP_DEVICE_COMPILE__
#define HSAD_RESIDENT_TABLE(name, text, ...)                                                       \
  typedef decltype(hsad::protocol::functions(__VA_ARGS__)) name##_hsad_list;                       \
  extern "C" {                                                                                     \
  __device__ __attribute__((used)) hsad::protocol::Table<name##_hsad_list, sizeof text>            \
      name##_hsad_functions = {hsad::protocol::VERSION, {}, text};                                 \
  }
#else
#define HSAD_RESIDENT_TABLE(name, text, ...)
#endif

#define HSAD_TEXT(...) #__VA_ARGS__
#define HSAD_RESIDENT(name, ...)                                            \
  HSAD_RESIDENT_TABLE(name, HSAD_TEXT(__VA_ARGS__), __VA_ARGS__)            \
  extern "C" HSAD_RESIDENT_KERNEL void name(hsad::protocol::Link hsad_link) {\
    hsad::protocol::serve(hsad_link, hsad::protocol::functions(__VA_ARGS__));\
  }

#endif
