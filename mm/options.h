/* The boot options of isolation, flushing and the defences. */
#pragma once

#include "kernel/lib/base.h"

enum xpti_mode {
    XPTI_ON,
    XPTI_OFF,
    XPTI_CLASSIC,
    XPTI_NAIVE,
    XPTI_DEFAULT /* as Xen would choose */
};
enum pcid_use { PCID_XPTI, PCID_ALL, PCID_OFF, PCID_NO_XPTI };
enum tristate { TRI_AUTO, TRI_ON, TRI_OFF };
enum spec_ctrl { SPEC_CTRL_AUTO, SPEC_CTRL_OFF, SPEC_CTRL_ALL };
enum flush_rule { FLUSH_AUTO, FLUSH_FULL, FLUSH_RANGE, FLUSH_CEILING, FLUSH_SHIFT };

struct flush_policy {
    enum flush_rule rule;
    unsigned parameter; /* the N of ceiling:N and shift:N */
};

struct mm_options {
    enum xpti_mode xpti;
    enum tristate xpti_skip_copy;    /* copy a root only when it is dirty */
    enum tristate xpti_single_flush; /* no second flush when a root is loaded */
    enum pcid_use pcid;
    bool invpcid;
    bool pcid_spaces;
    enum tristate global_pages;
    struct flush_policy tlb_flush;
    enum spec_ctrl spec_ctrl;
    enum tristate smt; /* use every thread of a core */
};
