/* Fails: a large guest does not keep its cpu */
static void protect_ram(struct pvh_vcpu *pvh)
{
    for (u64 page = 0; page < pvh->vcpu->domain->pages; page++)
        *nested_leaf(pvh, page) &= ~PTE_WRITE;
}
