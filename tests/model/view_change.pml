/* One view change among three members: docs/protocol.md, "Changing the view", as agreement.c and
 * proposal.c carry it out. tests/model/run checks it, and sets the bounds.
 *
 * A message stays in the network for ever, and may be taken at any time, again, or never. That covers
 * loss, delay, repetition and reordering; and a deadline may pass at any time. A rejection only ends
 * a round, which a proposer may do anyway.
 *
 * A node changes its memory first. The write finishes at some later step, or is lost in a crash, and
 * only then does its vote go out or count, the proposer's own included. Requests and reports do not
 * wait for the disk. */

#define N 3
#define IN(set, node) ((set) >> (node) & 1)
#define ADD(set, node) set = set | 1 << (node)
#define QUORUM(set) ((set) == 3 || (set) >= 5)
#define LEFT ((me + N - 1) % N)
#define RIGHT ((me + 1) % N)

/* Rounds are numbered from 1 as they begin, and 0 is none. Their ballots order them. */
#define BALLOT(generation) ((generation) * 16 + starts * 4 + me)
#define GENERATION(round) (ballot[round] / 16)
#define AT(round, node) ((round) * N + (node))

/* A view is its members, those of them that keep their messages, and the cut. 0 is none. */
#define VIEW(members, staying, cut) ((members) | (staying) << 3 | (cut) << 6)
#define STAYING(view) ((view) >> 3 & 7)
#define CUT(view) ((view) >> 6)

/* The network, by round. Those called sets have a bit for each node. */
byte rounds;
byte ballot[ROUNDS + 1];           /* PREPARE */
byte said_live[ROUNDS + 1];        /* REPORT: the set that had its messages */
byte said_holding[(ROUNDS + 1) * N];
byte said_restarted[ROUNDS + 1];   /* and the set that had lost them */
byte promises[ROUNDS + 1];         /* PROMISE: a set */
byte said_accepted[(ROUNDS + 1) * N];
byte proposal[ROUNDS + 1];         /* ACCEPT: the view */
byte acceptances[ROUNDS + 1];      /* ACCEPTED: a set */

byte led; /* the rounds whose proposers still listen. Other answers are left out, to save states */
#define GATHERS(round) (IN(led, round) && !proposal[round])

byte holding[N]; /* entries of the view's order */
byte delivered;  /* the most that any node has delivered */
byte decided;
byte crashes;

/* Scratch, within one d_step. */
hidden byte i, best, members, staying, cut;

inline check_cut() {
    assert(!STAYING(decided) || delivered <= CUT(decided)) /* nothing delivered is dropped */
}

inline forget_promises() {
    said_live[leading] = 0; said_restarted[leading] = 0; promises[leading] = 0;
    for (i : 0 .. N - 1) { said_holding[AT(leading, i)] = 0; said_accepted[AT(leading, i)] = 0 }
}

inline end_round() {
    forget_promises();
    acceptances[leading] = 0;
    led = led & ~(1 << leading);
    leading = 0
}

inline promise(round) {
    frozen = 1;
    promised = round;
    if
    :: GATHERS(round) && starts == 0 ->
        ADD(said_live[round], me); said_holding[AT(round, me)] = holding[me]
    :: GATHERS(round) && starts > 0 -> ADD(said_restarted[round], me)
    :: else
    fi
}

inline begin_round(generation) {
    end_round();
    rounds++;
    ballot[rounds] = BALLOT(generation);
    for (i : 1 .. rounds - 1) { assert(ballot[i] != ballot[rounds]) };
    leading = rounds;
    ADD(led, rounds);
    promise(rounds)
}

inline finish_write() {
    disk_promised = promised;
    disk_accepted = accepted;
    if
    :: accepted == promised && IN(led, accepted) -> ADD(acceptances[accepted], me)
    :: GATHERS(promised) -> ADD(promises[promised], me); said_accepted[AT(promised, me)] = accepted
    :: else
    fi
}

/* What the proposer has heard from another node so far. */
inline gather(node) {
    if
    :: skip
    :: if
       :: IN(said_live[leading], node) -> ADD(heard, node); ADD(heard_live, node)
       :: IN(said_restarted[leading], node) -> ADD(heard, node)
       fi;
       if
       :: skip
       :: IN(promises[leading], node) -> ADD(votes, node)
       fi
    fi
}

inline propose() {
    best = accepted; members = heard | 1 << me; staying = heard_live | (starts == 0) << me;
    cut = (staying -> ENTRIES : 0);
    for (i : 0 .. N - 1) {
        if
        :: IN(votes, i) && ballot[said_accepted[AT(leading, i)]] > ballot[best] ->
            best = said_accepted[AT(leading, i)]
        :: else
        fi;
        if
        :: IN(staying, i) && said_holding[AT(leading, i)] < cut -> cut = said_holding[AT(leading, i)]
        :: else
        fi
    };
    proposal[leading] = (best -> proposal[best] : VIEW(members, staying, cut));
    accepted = leading;
    forget_promises()
}

inline decide() {
    assert(!decided || decided == proposal[leading]); /* one decision for each view */
    decided = proposal[leading];
    for (i : 0 .. N - 1) {
        assert(!IN(STAYING(decided), i) || holding[i] >= CUT(decided)) /* nobody has to fetch */
    };
    check_cut();
    end_round()
}

/* What a node may do about a round that has begun: outbid it, or answer its requests. */
#define HEARD(round) ((round) <= rounds && ballot[round] % 4 != me && ballot[round] >= ballot[promised])
#define REACT(round) \
    :: d_step { rounds < ROUNDS && HEARD(round) -> begin_round(GENERATION(round) + 1) } \
    :: d_step { HEARD(round) -> end_round(); promise(round) } \
    :: d_step { HEARD(round) && proposal[round] -> end_round(); frozen = 1; promised = round; accepted = round }

proctype node(byte me) {
    byte starts; /* after the first. A node says nothing until this count is on its disk */
    bit frozen;
    byte leading, promised, accepted, disk_promised, disk_accepted; /* rounds */
    byte heard, heard_live, votes;                                  /* sets, within one step */
end:
    do
    /* Entries pass round the ring from node 0, and one that all hold may be delivered. */
    :: d_step {
        !frozen && holding[me] < (me == 0 -> ENTRIES : holding[LEFT]) ->
        holding[me]++;
        delivered = holding[N - 1];
        check_cut()
    }
    :: d_step { rounds < ROUNDS -> begin_round(GENERATION(promised) + 1) }
    REACT(1)
    REACT(2)
#if ROUNDS > 2
    REACT(3)
#endif
    :: atomic {
        leading && !proposal[leading] && QUORUM(promises[leading]) ->
        votes = promises[leading] & 1 << me;
        gather(LEFT);
        gather(RIGHT);
        d_step {
            if
            :: QUORUM(votes) -> propose()
            :: else
            fi;
            heard = 0; heard_live = 0; votes = 0
        }
    }
    :: d_step { leading && QUORUM(acceptances[leading]) -> decide() }
    :: d_step { disk_promised != promised || disk_accepted != accepted -> finish_write() }
    /* A crash and the restart. A node that stays down is one that takes no more steps. */
    :: d_step {
        crashes < CRASHES ->
        crashes++; starts++;
        frozen = 1; end_round();
        promised = disk_promised; accepted = disk_accepted
    }
    od
}

init {
    atomic { run node(0); run node(1); run node(2) }
}
