//! `validate` and `render`, with no cluster at all.

use crate::world::*;

/// Runs a command on a file that has this name and these contents.
pub async fn on_file(
    name: &str,
    contents: impl AsRef<[u8]>,
    args: &[&str],
) -> Result<testbed::Output> {
    let scratch = Scratch::new()?;
    let file = scratch.path().join(name);
    std::fs::write(&file, contents)?;
    binary().args(&[file.to_str().unwrap()]).output(args).await
}

pub async fn on_ini(contents: impl AsRef<[u8]>, args: &[&str]) -> Result<testbed::Output> {
    on_file("ncp.ini", contents, args).await
}

pub async fn on_yaml(contents: impl AsRef<[u8]>, args: &[&str]) -> Result<testbed::Output> {
    on_file("inputs.yaml", contents, args).await
}

/// Checks that the command has refused its file as a whole, with this in its message.
#[track_caller]
fn assert_refused(output: &testbed::Output, text: &str) {
    assert_eq!(output.code, Some(2), "{output:?}");
    assert_has(&output.stderr, &[text]);
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[tokio::test]
async fn the_name_or_the_flag_decides_the_format_and_nothing_is_guessed() -> Result<()> {
    let validate = ["validate", "--flavour=rhel"];
    assert_refused(
        &on_file("ncp.txt", INI, &validate).await?,
        "does not end in .ini, .yaml, .yml or .json; add --input-format",
    );
    assert_refused(
        &binary().output(&["validate", "-"]).await?,
        "standard input has no name",
    );
    assert_refused(&on_ini(utf16(INI), &validate).await?, "byte order mark");

    let yaml = config_map(INI).to_string();
    on_file("ncp.txt", INI, &["validate", "--input-format=ini"])
        .await?
        .success()?;
    on_file("wrong.ini", &yaml, &["validate", "--input-format=yaml"])
        .await?
        .success()?;
    on_file("INPUTS.YML", &yaml, &validate).await?.success()?;
    assert_eq!(on_ini(&yaml, &validate).await?.code, Some(1));
    Ok(())
}

#[tokio::test]
async fn a_file_renders_the_same_however_it_was_saved() -> Result<()> {
    let render = ["render", "--flavour=rhel", "-o", "ncp-ini"];
    let clean = on_ini(INI, &render).await?.success()?;
    assert_eq!(
        clean,
        "[DEFAULT]\n\n[coe]\nadaptor = kubernetes\ncluster = prod\nenable_snat = True\n\n[ha]\nenable = True\n\n[k8s]\n\n\
         [nsx_v3]\ncontainer_ip_blocks = 10.4.0.0/16\nexternal_ip_pools = pool\nnsx_api_managers = 127.0.0.1:9\n\
         policy_nsxapi = True\ntier0_gateway = t0\n\n[vc]\n"
    );
    let yaml = serde_saphyr::to_string(&config_map(INI))?;
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let handwritten = INI
        .replace(" = ", ":")
        .replace("[coe]", "; kind: draft\n[COE]")
        .replace("prod", "'prod'  # ours");
    let documents = windows(&format!("---\nkind: Namespace\n---\n{yaml}\n---\n"));
    let list = json!({"kind": "List", "items": [config_map(INI)]});
    for (name, saved) in [
        ("windows.ini", windows(INI).into_bytes()),
        ("powershell.ini", utf16(&windows(INI))),
        ("handwritten.ini", handwritten.into_bytes()),
        ("documents.yaml", documents.into_bytes()),
        ("list.json", list.to_string().into_bytes()),
    ] {
        let rendered = on_file(name, saved, &render).await?.success()?;
        assert_eq!(rendered, clean, "{name}");
    }
    Ok(())
}

#[tokio::test]
async fn passwords_and_keys_show_only_when_asked_for() -> Result<()> {
    let pair = Certificate::self_signed()?;
    let secret = json!({
        "kind": "Secret",
        "metadata": {"name": "lb-secret"},
        "stringData": {"tls.crt": pair.pem(), "tls.key": pair.key_pem},
    });
    let file = format!(
        "{}\n---\n{secret}",
        config_map(&format!("{INI}sec = hunter2\nnsx_api_password = $sec"))
    );
    for (flags, is_shown) in [
        (&["render"][..], false),
        (&["render", "--show-secrets"], true),
    ] {
        let output = on_yaml(&file, flags).await?.success()?;
        let pem_in_base64 = "LS0tLS1CRUdJTi";
        assert_eq!(output.contains("hunter2"), is_shown);
        assert_eq!(output.contains(pem_in_base64), is_shown);
    }
    let broken = on_yaml(
        "kind: ConfigMap\ndata: [password = hunter2\n  }",
        &["validate"],
    )
    .await?;
    assert_refused(&broken, "line");
    assert!(!broken.stderr.contains("hunter2"), "{broken:?}");
    Ok(())
}

#[tokio::test]
async fn validate_lists_errors_and_doubts_and_refuses_what_is_too_big() -> Result<()> {
    let ini = "[default]\ndebug = 1\n[coe]\nnode_type = X\n[nsx_v3]\nnsx_api_managers = []\nnsx_api_user = admin ; note\n";
    let output = on_ini(ini, &["validate", "--flavour", "Ubuntu", "-o", "json"]).await?;
    let verdict: Value = serde_json::from_str(&output.stdout)?;
    assert_eq!(output.code, Some(1), "{verdict:#}");
    assert_eq!(
        verdict["errors"].as_array().unwrap().len(),
        5,
        "{verdict:#}"
    );
    assert_has(
        &verdict["warnings"].to_string(),
        &["line 7", "coe.node_type", "[DEFAULT] in capitals"],
    );

    let nested = format!("kind: {}", "[".repeat(100_000));
    let other = "kind: ConfigMap\nmetadata: {name: other}";
    for (file, text) in [
        (&*"#".repeat(5 << 20), "larger than 4 MiB"),
        (&nested, "not valid YAML"),
        (other, "holds no ConfigMap"),
        (&format!("{other}\ndata: {{ncp.ini: x}}"), "is named"),
    ] {
        assert_refused(&on_yaml(file, &["validate"]).await?, text);
    }
    Ok(())
}

#[tokio::test]
async fn names_that_multiply_are_refused() -> Result<()> {
    let copies = (0..2000).map(|number| format!("copy{number} = {}\n", "$long ".repeat(60)));
    let text = format!(
        "{INI}\n[k8s]\nlong = {}\n{}",
        "x".repeat(20_000),
        String::from_iter(copies)
    );
    let output = on_ini(text, &["validate", "--flavour=rhel"]).await?;
    assert_eq!(output.code, Some(1));
    testbed::assert_has(&output.stdout, &["grows beyond 4 MiB"]);
    Ok(())
}
