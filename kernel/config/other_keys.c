#include "kernel/config/other_keys.h"
#include "kernel/config/options.h"
#include "kernel/config/reader.h"
#include "kernel/lib/format.h"

/* They ask for what Thimble lacks. */
static const char ignored_keys[] =
    /* The rest of what xl reads. */
    "acpi/acpi_firmware/acpi_laptop_slate/acpi_s3/acpi_s4/altp2m/altp2m_count/altp2mhvm/apic/"
    "arm_sci/bios/bios_path_override/boot/bootloader/bootloader_args/bootloader_restrict/"
    "bootloader_user/channel/cpuid/device_model/device_model_args/device_model_args_hvm/"
    "device_model_args_pv/device_model_override/device_model_stubdomain_override/"
    "device_model_stubdomain_seclabel/device_model_user/device_model_version/device_tree/display/"
    "dm_restrict/driver_domain/dtdev/e820_host/extratime/firmware/firmware_override/gfx_passthru/"
    "gic_version/hap/hdtype/hpet/hvm_pirq/init_seclabel/iomem/ioports/irqs/keymap/latency/"
    "llc_colors/localtime/max_event_channels/max_grant_frames/max_grant_version/"
    "max_maptrack_frames/maxmem/maxvcpus/mca_caps/mmio_hole/ms_vm_genid/msr_relaxed/nestedhvm/"
    "nographic/nomigrate/nr_spis/nx/on_soft_reset/on_watchdog/oos/opengl/pae/passthrough/pci/"
    "pci_msitranslate/pci_permissive/pci_power_mgmt/pci_seize/period/pool/pvcalls/pvshim/"
    "pvshim_cmdline/pvshim_extra/pvshim_path/rdm/rdm_mem_boundary/rtc_timeoffset/sdl/seclabel/"
    "serial/shadow_memory/slice/smbios/smbios_firmware/soundhw/spice/spice_clipboard_sharing/"
    "spice_image_compression/spice_streaming_video/spiceagent_mouse/spicedisable_ticketing/"
    "spicehost/spicepasswd/spiceport/spicetls_port/spiceusbredirection/spicevdagent/stdvga/"
    "stubdomain_cmdline/stubdomain_kernel/stubdomain_memory/stubdomain_ramdisk/sve/tee/timer_mode/"
    "trap_unmapped_accesses/tsc_mode/usb/usbctrl/usbdev/usbdevice/usbversion/uuid/vdispl/"
    "vendor_device/vfb/vga/videoram/vif2/viridian/virtio/vkb/vkb_device/vmtrace_buf_kb/vnc/"
    "vncdisplay/vnclisten/vncpasswd/vncunused/vncviewer/vnuma/vpmu/vpt_align/vsnd/vtpm/vuart/"
    "xauthority/xen_platform_pci/xen_platform_pci_bar_uc/xend_suspend_evtchn_compat/"
    "xenstore_feature_mask/xenstore_quota/"
    /* People's files have these, most from the days of xm. xl passes over them. */
    "bootargs/bootentry/description/dhcp/gateway/hostname/ip/loader/netmask/nfs_root/nfs_server/"
    "on_shutdown/on_start/on_xend_start/on_xend_stop/vcpu_avail/vncconsole";

static bool refuse_as_misspelt(const struct reporter *reporter, const char *name)
{
    char nearest[KEY_SIZE];

    format(nearest, sizeof(nearest), "%s", config_nearest(config_keys, name));
    config_find_nearer(LAUNCHER_KEYS, name, nearest);
    config_find_nearer(ignored_keys, name, nearest);
    return config_refuse(reporter, "unknown key \"%s\"; the nearest is %s", name, nearest);
}

bool config_take_other_key(struct reader *reader)
{
    const struct reporter *reporter = &reader->reporter;
    const char *name = reader->statement.key;
    int of_launcher = config_choice_index(LAUNCHER_KEYS, name);

    if (of_launcher >= 0 && reader->take_launcher_key)
        return reader->take_launcher_key(reader, of_launcher);
    if (of_launcher >= 0)
        return config_warn(reporter, "%s needs the launcher's `run`, and is ignored", name);
    if (config_choice_index(ignored_keys, name) >= 0)
        return config_warn(reporter, "%s has no meaning in Thimble and is ignored", name);
    if (config_find(config_options, name))
        return config_refuse(reporter, "%s is not a guest key; give it as a hypervisor option",
                             name);
    return refuse_as_misspelt(reporter, name);
}
