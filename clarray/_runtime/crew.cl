// Threads that share out the work-groups of a launch with the thread that starts it: see crew.py.
// Each core has a seat, with a range of the groups. A thread takes from its own range first, so it
// meets the same memory from one launch to the next, and then from the others'. So a launch never
// waits for a thread that has not woken yet.

// PoCL lists no such extension to clang, so the first line declares it.
#pragma OPENCL EXTENSION __cl_clang_function_pointers : begin
#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable

#define ORDER __ATOMIC_SEQ_CST
#define LOAD(field) __atomic_load_n(&(field), ORDER)
#define STORE(field, value) __atomic_store_n(&(field), value, ORDER)
#define SWAP(field, value) __atomic_exchange_n(&(field), value, ORDER)
#define ADD(field, value) __atomic_fetch_add(&(field), value, ORDER)
// A CPU fetches lines of its cache in pairs.
#define APART __attribute__((aligned(128)))
// PoCL 7 crashes on a call through a pointer in the kernel's own function.
#define ENTRY static __attribute__((noinline))
#define MONOTONIC_CLOCK 1
#define PAUSES_BETWEEN_YIELDS 128

typedef void (*WorkGroup)(ulong arguments, ulong grid, ulong x, ulong y, ulong z);
typedef struct Crew Crew;

typedef struct {
    // The next group in the low half, and the end of the range in the high half.
    ulong range APART;
    int is_asleep APART;
    // A sem_t. Zeros make one that has not been posted.
    ulong alarm[8];
    global Crew *crew;
    int number;
} Seat;

struct Crew {
    // These fields are those of `_Settings`.
    int (*sem_wait)(global ulong *);
    int (*sem_post)(global ulong *);
    int (*sched_yield)(void);
    int (*sched_getcpu)(void);
    int (*clock_gettime)(int, private long *);
    long seat_count;
    long linger_nanoseconds;
    ulong lead;
    ulong play;
    ulong serve;
    ulong first_seat;
    ulong seat_bytes;
    ushort seat_of_core[MOST_CORES];

    // The launch. Whoever holds one of its groups may read these.
    WorkGroup function APART;
    ulong arguments;
    ulong grid;
    // A thread's rank is how many seats it is past the leader's. Those below `wanted` take part.
    int leader;
    int wanted;
    uint launches;
    int groups_left APART;
    int is_busy APART;
    Seat seats[];
};

static global Seat *seat_past(global Crew *crew, int seat, int steps)
{
    return crew->seats + (uint)(seat + steps) % (uint)crew->seat_count;
}

// Each thread wakes two more, since a call to the system takes microseconds.
static void wake_next(global Crew *crew, int leader, int rank, int wanted)
{
    for (int next = 2 * rank + 1; next <= 2 * rank + 2 && next < wanted; next++) {
        global Seat *seat = seat_past(crew, leader, next);
        if (LOAD(seat->is_asleep) && SWAP(seat->is_asleep, 0))
            crew->sem_post(seat->alarm);
    }
}

static bool is_spent(ulong range)
{
    return (uint)range >= range >> 32;
}

static void take_groups(global Crew *crew, int leader, int rank, int wanted)
{
    for (int turn = 0; turn < wanted && LOAD(crew->groups_left); turn++) {
        global Seat *seat = seat_past(crew, leader, (rank + turn) % wanted);
        int taken = 0;
        while (!is_spent(LOAD(seat->range))) {
            const ulong range = ADD(seat->range, 1);
            if (is_spent(range))
                break;
            crew->function(crew->arguments, crew->grid, (uint)range, 0, 0);
            taken++;
        }
        if (taken)
            ADD(crew->groups_left, -taken);
    }
}

// One turn of a wait. Now and then it offers the core to other threads, and tells that it did.
static bool idle(global Crew *crew, uint turn)
{
    __builtin_ia32_pause();
    if (turn % PAUSES_BETWEEN_YIELDS)
        return false;
    crew->sched_yield();
    return true;
}

static long nanoseconds(global Crew *crew)
{
    long time[2];
    crew->clock_gettime(MONOTONIC_CLOCK, time);
    return time[0] * 1000000000 + time[1];
}

// Returns when the launch after number `seen` has come. It stays awake until `bedtime`.
static void await_launch(global Crew *crew, global Seat *seat, uint seen, long bedtime)
{
    for (uint turn = 1; LOAD(crew->launches) == seen; turn++) {
        if (!idle(crew, turn) || nanoseconds(crew) < bedtime)
            continue;
        STORE(seat->is_asleep, 1);
        // Whoever clears the flag first decides whether the alarm is posted.
        if (LOAD(crew->launches) == seen || !SWAP(seat->is_asleep, 0)) {
            while (crew->sem_wait(seat->alarm))
                ;
        }
    }
}

// The life of a seat's thread.
ENTRY void serve(global Seat *seat)
{
    global Crew *crew = seat->crew;
    long bedtime = 0;
    for (uint seen = 0;;) {
        await_launch(crew, seat, seen, bedtime);
        seen = LOAD(crew->launches);
        const int leader = LOAD(crew->leader);
        const int wanted = LOAD(crew->wanted);
        const int rank = (seat->number + crew->seat_count - leader) % crew->seat_count;
        if (rank == 0) {
            bedtime = 0;
        } else if (rank < wanted) {
            wake_next(crew, leader, rank, wanted);
            take_groups(crew, leader, rank, wanted);
            bedtime = nanoseconds(crew) + crew->linger_nanoseconds;
        }
    }
}

// Runs a launch to its end. The calling thread takes the seat of the core that it is on.
ENTRY void lead(global Crew *crew, WorkGroup function, ulong arguments, ulong grid, ulong groups)
{
    if (SWAP(crew->is_busy, 1)) {
        for (ulong group = 0; group < groups; group++)
            function(arguments, grid, group, 0, 0);
        return;
    }
    const int leader = crew->seat_of_core[(uint)crew->sched_getcpu() % MOST_CORES];
    const int wanted = groups < crew->seat_count ? groups : crew->seat_count;
    crew->function = function;
    crew->arguments = arguments;
    crew->grid = grid;
    __atomic_store_n(&crew->leader, leader, __ATOMIC_RELAXED);
    __atomic_store_n(&crew->wanted, wanted, __ATOMIC_RELAXED);
    STORE(crew->groups_left, groups);
    for (int rank = 0; rank < wanted; rank++) {
        const ulong first = (groups * rank + wanted - 1) / wanted;
        const ulong end = (groups * (rank + 1) + wanted - 1) / wanted;
        __atomic_store_n(&seat_past(crew, leader, rank)->range, end << 32 | first, __ATOMIC_RELEASE);
    }
    ADD(crew->launches, 1);
    wake_next(crew, leader, 0, wanted);
    take_groups(crew, leader, 0, wanted);
    for (uint turn = 1; LOAD(crew->groups_left); turn++)
        idle(crew, turn);
    STORE(crew->is_busy, 0);
}

// Runs launches in turn. Each has the four last arguments of `lead`.
ENTRY void play(global Crew *crew, global const ulong *launches, ulong count)
{
    for (global const ulong *each = launches; each < launches + 4 * count; each += 4) {
        if (each[3] == 1)
            ((WorkGroup)each[0])(each[1], each[2], 0, 0, 0);
        else
            lead(crew, (WorkGroup)each[0], each[1], each[2], each[3]);
    }
}

// Numbers the seats, and tells the host where they and the three functions are.
kernel void prepare_crew(global ulong *memory, ulong never)
{
    global Crew *crew = (global Crew *)memory;
    // PoCL keeps only the functions that a kernel calls.
    if (never) {
        lead(crew, crew->function, crew->arguments, crew->grid, never);
        play(crew, memory + never, never);
        serve(crew->seats);
    }
    crew->lead = (ulong)lead;
    crew->play = (ulong)play;
    crew->serve = (ulong)serve;
    crew->first_seat = (ulong)crew->seats;
    crew->seat_bytes = sizeof(Seat);
    for (int number = 0; number < crew->seat_count; number++) {
        crew->seats[number].crew = crew;
        crew->seats[number].number = number;
    }
}
