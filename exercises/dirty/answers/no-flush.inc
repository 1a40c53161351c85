/* Fails: no store hides behind the tlb */
static void start_round(struct pvh_vcpu *pvh)
{
    protect_ram(pvh);
}
