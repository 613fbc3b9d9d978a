//! Rewrites our objects as the predecessor would have written them.

use serde_json::Value;

/// Says the same in other words: with other volume names, another order, comments, and a stamp.
pub fn reword(object: &mut Value) {
    match object["kind"].as_str().unwrap() {
        "ConfigMap" => {
            let ini = object["data"]["ncp.ini"]
                .as_str()
                .unwrap()
                .replace(" = True", "=true");
            object["data"]["ncp.ini"] = format!("# Sample.\n{ini}").into();
        }
        "ClusterRole" => items(&mut object["rules"]).reverse(),
        "Deployment" | "DaemonSet" => reword_template(&mut object["spec"]["template"]),
        _ => {}
    }
}

fn reword_template(template: &mut Value) {
    template["metadata"]["annotations"]["updateTimeStamp"] = "1700000000".into();
    let pod = &mut template["spec"];
    rename_and_reverse(&mut pod["volumes"]);
    items(&mut pod["tolerations"]).reverse();
    for list in ["initContainers", "containers"] {
        items(&mut pod[list]).reverse();
        for container in items(&mut pod[list]) {
            rename_and_reverse(&mut container["volumeMounts"]);
            items(&mut container["env"]).reverse();
        }
    }
}

fn rename_and_reverse(list: &mut Value) {
    for item in items(list) {
        item["name"] = format!("old-{}", item["name"].as_str().unwrap()).into();
    }
    items(list).reverse();
}

fn items(list: &mut Value) -> &mut [Value] {
    list.as_array_mut().map_or(&mut [], Vec::as_mut_slice)
}
