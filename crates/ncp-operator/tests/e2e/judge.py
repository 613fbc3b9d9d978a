"""Asks oslo.config and vmware-nsxlib for their opinion: a JSON request on stdin, a JSON answer on stdout."""

import json
import sys

from oslo_config import cfg


def read_ini(path):
    """Every option's value as a string, after `$` substitution."""
    sections = {}
    cfg.ConfigParser(path, sections).parse()
    conf = cfg.ConfigOpts()
    for section, keys in sections.items():
        conf.register_opts([cfg.StrOpt(key) for key in keys], group=None if section == "DEFAULT" else section)
    conf([], default_config_files=[path], use_env=False)
    return {section: {key: (conf if section == "DEFAULT" else conf[section])[key] for key in keys} for section, keys in sections.items()}


def ask_nsx(manager, ca_file, attachment, segment, port):
    from vmware_nsxlib import v3
    from vmware_nsxlib.v3 import config, exceptions, policy

    settings = config.NsxLibConfig(
        nsx_api_managers=[manager], username="admin", password="test-only", insecure=False, ca_file=ca_file
    )
    lib, policies = v3.NsxLib(settings), policy.NsxPolicyLib(settings)
    found = policies.segment_port.get(segment, port)
    path = found["path"].lstrip("/")
    policies.client.update(path, dict(found, tags=found["tags"] + [{"scope": "judge", "tag": "nsxlib"}]))
    try:
        policies.client.update(path, found)
        stale = "accepted"
    except exceptions.StaleRevision:
        stale = "refused"
    by_tag = policies.search_by_tags([{"scope": r"ncp\/node_name"}], resource_type="SegmentPort")
    return {
        "machines": len(lib.client.list("fabric/virtual-machines")["results"]),
        "by_attachment": [it["path"] for it in policies.search_all_resource_by_attributes("SegmentPort", **{"attachment.id": attachment})],
        "by_tag": [it["path"] for it in by_tag["results"]],
        "tags": found["tags"],
        "stale": stale,
    }


request = json.load(sys.stdin)
json.dump([read_ini(path) for path in request["ini"]] if "ini" in request else ask_nsx(**request), sys.stdout)
