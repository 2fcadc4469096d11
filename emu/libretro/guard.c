//go:build cgo && (linux || darwin)

// Getting out of a core that crashes, exits or hangs.
//
// Each call into a core notes where to come back to. A fatal signal on a thread
// that is inside a core jumps there, and any other goes on to the handler that
// was there before, which is Go's. The core is never called again.

#include "host.h"

#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

// GIVE_UP is sent to a thread that is stuck. Go ignores one that comes too late.
enum { GIVE_UP = SIGXCPU, SIGNAL_STACK_BYTES = 1 << 16 };

static const int caught[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, GIVE_UP};
static struct sigaction earlier[NSIG];

static __thread sigjmp_buf *way_out;   // while this thread is inside a core
static __thread struct host *employer; // on a thread that a core has started

static int fault_of(struct host *h) { return __atomic_load_n(&h->fault, __ATOMIC_ACQUIRE); }

// The first fault is the one that is reported.
static void set_fault(struct host *h, int fault) {
	int none = 0;
	__atomic_compare_exchange_n(&h->fault, &none, fault, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

void host_abandon(int fault) {
	if (way_out) {
		set_fault(host_current, fault);
		siglongjmp(*way_out, 1);
	}
	if (!employer) return;
	set_fault(employer, fault);
	for (;;) pause(); // a call that waits for this thread is ended by host_give_up
}

static void on_signal(int number, siginfo_t *info, void *context) {
	bool ours = number == GIVE_UP ? way_out && fault_of(host_current) : way_out || employer;
	if (ours) {
		// The handler does not return, so the mask is not put back for it.
		pthread_sigmask(SIG_SETMASK, &((ucontext_t *)context)->uc_sigmask, NULL);
		host_abandon(number);
	}
	const struct sigaction *next = &earlier[number];
	if (next->sa_flags & SA_SIGINFO) {
		next->sa_sigaction(number, info, context);
	} else if (next->sa_handler != SIG_IGN && number != GIVE_UP) {
		sigaction(number, next, NULL);
		(void)raise(number);
	}
}

static void catch_signals(void) {
	struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
	sigfillset(&action.sa_mask); // as Go's handler expects
	for (size_t i = 0; i < sizeof caught / sizeof *caught; i++) {
		sigaction(caught[i], NULL, &earlier[caught[i]]);
		sigaction(caught[i], &action, NULL);
	}
}

static void count_crossing(struct host *h) { __atomic_store_n(&h->crossings, h->crossings + 1, __ATOMIC_RELEASE); }

static void leave(struct host *h) {
	way_out = NULL;
	host_current = NULL;
	count_crossing(h);
}

size_t host_call(struct host *h, enum host_op op, void *data, size_t size) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, catch_signals);
	if (fault_of(h)) return 0;
	sigjmp_buf here;
	if (sigsetjmp(here, 0)) {
		leave(h);
		h->frame.pixels = NULL;
		return 0;
	}
	h->caller = pthread_self();
	count_crossing(h);
	host_current = h;
	way_out = &here;
	size_t result = host_dispatch(h, op, data, size);
	leave(h);
	return result;
}

uint64_t host_call_under_way(struct host *h) {
	uint64_t crossings = __atomic_load_n(&h->crossings, __ATOMIC_ACQUIRE);
	return crossings % 2 ? crossings : 0;
}

int host_fault(struct host *h) { return fault_of(h); }

void host_give_up(struct host *h) {
	set_fault(h, HOST_HUNG);
	if (host_call_under_way(h)) pthread_kill(h->caller, GIVE_UP);
}

struct errand {
	struct host *host;
	void *(*work)(void *);
	void *argument;
};

static void drop_signal_stack(void *stack) {
	sigaltstack(&(stack_t){.ss_flags = SS_DISABLE, .ss_size = SIGNAL_STACK_BYTES}, NULL);
	free(stack);
}

static pthread_key_t signal_stack;

static void make_signal_stack_key(void) { pthread_key_create(&signal_stack, drop_signal_stack); }

static void *run_errand(void *data) {
	struct errand errand = *(struct errand *)data;
	free(data);
	employer = errand.host;
	// A thread that overflows its stack needs another for the handler.
	stack_t stack = {.ss_sp = malloc(SIGNAL_STACK_BYTES), .ss_size = SIGNAL_STACK_BYTES};
	if (stack.ss_sp) {
		pthread_setspecific(signal_stack, stack.ss_sp);
		sigaltstack(&stack, NULL);
	}
	return errand.work(errand.argument);
}

int host_start_thread(pthread_t *thread, const pthread_attr_t *attributes, void *(*work)(void *), void *argument) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, make_signal_stack_key);
	struct errand *errand = malloc(sizeof *errand);
	if (!errand) return pthread_create(thread, attributes, work, argument);
	*errand = (struct errand){host_current ? host_current : employer, work, argument};
	int failed = pthread_create(thread, attributes, run_errand, errand);
	if (failed) free(errand);
	return failed;
}
