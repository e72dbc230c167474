package signin

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSignInRequest(t *testing.T) {
	const asProd = "user.id=u1 user.password=hush project.id=p1"
	const asCredential = "application_credential.id=a1 application_credential.secret=hush"
	credential := vars{"OS_PASSWORD": "", "OS_APPLICATION_CREDENTIAL_ID": "a1", "OS_APPLICATION_CREDENTIAL_SECRET": secret}
	chosen := vars{"OS_CLOUD": "prod"}
	const decoy = "clouds: {other: {}}"

	for name, tt := range map[string]struct {
		setup
		want string
	}{
		"the dashboard's openrc": {
			openrc(vars{"OS_USER_DOMAIN_NAME": "corp", "OS_PROJECT_NAME": "web", "OS_PROJECT_DOMAIN_ID": "d1"}),
			"user.domain.name=corp user.name=ann user.password=hush project.id=p1",
		},
		"tenant names and the default domain": {
			openrc(vars{"OS_PROJECT_ID": "", "OS_TENANT_NAME": "web", "OS_AUTH_URL": "$URL/identity/v2.0/"}),
			"user.domain.id=default user.name=ann user.password=hush project.domain.id=default project.name=web",
		},
		"one domain for user and project": {
			openrc(vars{"OS_PROJECT_ID": "", "OS_PROJECT_NAME": "web", "OS_TENANT_NAME": "old", "OS_DOMAIN_NAME": "corp"}),
			"user.domain.name=corp user.name=ann user.password=hush project.domain.name=corp project.name=web",
		},
		"openrc saved on Windows":   {openrc(vars{"OS_AUTH_URL": "$URL/v3\r", "OS_USER_ID": "u1\r", "OS_PASSWORD": "hush\r"}), asProd},
		"the cloud named envvars":   {openrc(vars{"OS_CLOUD": "envvars", "OS_USER_ID": "u1"}), asProd},
		"openrc beside a bad file":  {openrc(vars{"OS_USER_ID": "u1"}).plus(vars{"work/clouds.yaml": "["}), asProd},
		"the user's own project":    {openrc(vars{"OS_USER_ID": "u1", "OS_PROJECT_ID": ""}), "user.id=u1 user.password=hush"},
		"a trust":                   {prodWith("      trust_id: t1", nil), "user.id=u1 user.password=hush OS-TRUST:trust.id=t1"},
		"an application credential": {openrc(credential), asCredential},
		"an application credential by name": {
			openrc(with(credential, vars{"OS_APPLICATION_CREDENTIAL_ID": "", "OS_APPLICATION_CREDENTIAL_NAME": "ci"})),
			"application_credential.name=ci application_credential.secret=hush application_credential.user.domain.id=default application_credential.user.name=ann",
		},
		"auth_type picks among credentials": {prodWith("    auth_type: v3applicationcredential", credential), asCredential},
		"a password before a stray token":   {prodWith("", vars{"OS_TOKEN": "t"}), asProd},
		"a token for a project":             {openrc(vars{"OS_AUTH_TYPE": "token", "OS_TOKEN": secret}), "token.id=hush project.id=p1"},
		"a token as it is":                  {setup{env: vars{"OS_AUTH_URL": "$URL", "OS_TOKEN": secret}}, "validate hush"},

		"variables over the file": {prodWith("", vars{"OS_PASSWORD": "new", "OS_TENANT_ID": "p2"}), "user.id=u1 user.password=new project.id=p2"},
		"arguments over variables": {
			prodWith("", vars{"OS_CLOUD": "other", "OS_PASSWORD": "new"}).and(Options{Cloud: "prod", Password: secret}), asProd,
		},
		"the argument's cloud over a stale openrc": {
			prodWith("", vars{"OS_USERNAME": "bob", "OS_PASSWORD": "old", "OS_PROJECT_NAME": "other", "OS_PROJECT_ID": "p2"}).and(Options{Cloud: "prod"}), asProd,
		},
		"the argument's cloud over a stale credential": {prodWith("", credential).and(Options{Cloud: "prod"}), asProd},
		"a variable for what the argument's cloud lacks": {
			setup{
				files: vars{"work/clouds.yaml": "clouds: {prod: {auth: {auth_url: '$URL', user_id: u1, project_id: p1}}}"},
				env:   vars{"OS_PASSWORD": secret, "OS_PROJECT_ID": "p2"},
			}.and(Options{Cloud: "prod"}),
			asProd,
		},
		"a credential from variables for the argument's cloud": {
			setup{
				files: vars{"work/clouds.yaml": "clouds: {prod: {auth: {username: ann, project_id: p1}}}"},
				env:   with(credential, vars{"OS_AUTH_URL": "$URL"}),
			}.and(Options{Cloud: "prod"}),
			asCredential,
		},
		"the token of the argument's cloud as it is": {
			setup{
				files: vars{"work/clouds.yaml": "clouds: {prod: {auth: {auth_url: '$URL', token: hush}}}"}, env: vars{"OS_PROJECT_ID": "p2"},
			}.and(Options{Cloud: "prod"}),
			"validate hush",
		},
		"a domain as argument over the variables' own": {
			openrc(vars{"OS_USER_DOMAIN_NAME": "old"}).and(Options{DomainName: "corp"}), "user.domain.name=corp user.name=ann user.password=hush project.id=p1",
		},
		"names as arguments over IDs": {
			prodWith("      user_domain_id: d1", nil).and(Options{UserName: "bob", UserDomainName: "corp", ProjectName: "web", ProjectDomainID: "d2"}),
			"user.domain.name=corp user.name=bob user.password=hush project.domain.id=d2 project.name=web",
		},
		"a credential as argument over another sign-in": {
			openrc(vars{"OS_AUTH_TYPE": "v3oidcpassword", "OS_PROJECT_ID": "p2"}).and(Options{ApplicationCredentialID: "a1", ApplicationCredentialSecret: secret}),
			asCredential,
		},

		"the working directory first": {prodWith("", nil).plus(vars{"home/.config/openstack/clouds.yaml": decoy}), asProd},
		"home before etc":             {setup{files: vars{"home/.config/openstack/clouds.yml": prod, "etc/openstack/clouds.yaml": decoy}, env: chosen}, asProd},
		"etc":                         {setup{files: vars{"etc/openstack/clouds.yaml": prod}, env: chosen}, asProd},
		"XDG_CONFIG_HOME before home": {
			setup{files: vars{"x/openstack/clouds.yaml": prod, "home/.config/openstack/clouds.yaml": decoy}, env: with(chosen, vars{"XDG_CONFIG_HOME": "$ROOT/x"})}, asProd,
		},
		"OS_CLIENT_CONFIG_FILE before all": {
			setup{files: vars{"home/mine": prod, "work/clouds.yaml": decoy}, env: with(chosen, vars{"OS_CLIENT_CONFIG_FILE": "~/mine"})}, asProd,
		},
		"secure.yaml in another directory": {
			prodWith("", nil).plus(vars{"etc/openstack/secure.yaml": "clouds: {prod: {auth: {password: new}}}"}), "user.id=u1 user.password=new project.id=p1",
		},
		"OS_CLIENT_SECURE_FILE": {
			prodWith("", vars{"OS_CLIENT_SECURE_FILE": "$ROOT/s"}).plus(vars{"s": "clouds: {prod: {auth: {password: new}}}", "work/secure.yaml": decoy}),
			"user.id=u1 user.password=new project.id=p1",
		},
		"a profile under the entry": {
			setup{env: chosen, files: vars{
				"work/clouds.json":        `{"clouds": {"prod": {"profile": "acme", "auth": {"user-id": "u1", "password": "hush"}}}}`,
				"work/clouds-public.yaml": "public-clouds: {acme: {regions: [Two], auth: {auth_url: '$URL/{region_name}', user_id: u0, tenant_id: p1}}}",
			}}, asProd,
		},
		"an unknown profile that is not needed": {prodWith("    profile: acme", nil), asProd},
		"a region's own values": {
			prodWith("    regions: [One, {name: Two, values: {auth: {project_id: p2}}}]", nil).and(Options{Region: "Two"}),
			"user.id=u1 user.password=hush project.id=p2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			cloud := newCloud(t)
			if got := tt.mustOpen(t, cloud).ProjectID; got != "p1" {
				t.Errorf("ProjectID = %q, want the token's", got)
			}
			if diff := cmp.Diff([]string{tt.want}, cloud.signIns()); diff != "" {
				t.Errorf("sign-ins (-want +got):\n%s", diff)
			}
		})
	}
}

func TestMistakesAreNamedBeforeAnyRequest(t *testing.T) {
	only := func(text string) setup { return prodWith("", nil).plus(vars{"work/clouds.yaml": text}) }
	for name, tt := range map[string]struct {
		setup
		want []string
	}{
		"nothing":              {setup{}, []string{"set OS_CLOUD", "there is no clouds.yaml"}},
		"no cloud chosen":      {prodWith("", vars{"OS_CLOUD": ""}), []string{"set OS_CLOUD", `are "prod"`}},
		"unknown cloud":        {prodWith("  dev: {}", vars{"OS_CLOUD": "Prod"}), []string{`"Prod" (OS_CLOUD)`, `clouds.yaml are "dev", "prod"`}},
		"missing file":         {setup{env: vars{"OS_CLOUD": "prod", "OS_CLIENT_CONFIG_FILE": "$ROOT/no"}}, []string{"(OS_CLIENT_CONFIG_FILE) does not exist"}},
		"directory for a file": {prodWith("", vars{"OS_CLIENT_CONFIG_FILE": "$ROOT/work"}), []string{"OS_CLIENT_CONFIG_FILE must name a file"}},
		"no clouds key":        {only("prod: {}"), []string{"nothing under a top-level clouds key"}},
		"empty entry":          {only("clouds: {prod: }"), []string{`cloud "prod"`, "no auth_url"}},
		"built-in profile":     {only("clouds: {prod: {profile: ovh}}"), []string{`profile "ovh"`, "add auth_url"}},
		"auth is text":         {only("clouds:\n  prod:\n    auth:\n      password:hush"), []string{"auth in", "line 4", "space after each colon"}},
		"tab":                  {prodWith("\tpassword: hush", nil), []string{"clouds.yaml is not valid", "indent with spaces"}},
		"no-break space":       {prodWith("    verify:\u00a0no\n    interface: public", nil), []string{"line 8", "no-break spaces"}},
		"no-break indentation": {prodWith("\u00a0\u00a0\u00a0\u00a0region_name: Two", nil), []string{"line 8", "no-break space"}},
		"repeated key":         {prodWith("      password: hush", nil), []string{"auth in", "line 4", "repeated key"}},
		"merge of itself":      {only("&x {clouds: hush, <<: *x}"), []string{"line 1", "keys and values"}},
		"entry is text":        {only("clouds: {prod: hush}"), []string{"prod in", "line 1", "keys and values"}},
		"Markdown fence":       {only("```yaml\n" + prod), []string{"Markdown fence"}},
		"secret as alias":      {prodWith("      token: *hush", nil), []string{"clouds.yaml", "starts with *", "quotes"}},
		"secret as tag":        {prodWith("      token: !hush", nil), []string{"token in", "line 8", "quotes"}},
		"secret as mapping":    {prodWith("      token: {hush}", nil), []string{"token in", "line 8", "quotes"}},
		"Latin-1":              {prodWith("      password: hush\xe9", nil), []string{"clouds.yaml", "save it as UTF-8"}},
		"two documents":        {prodWith("---\n"+prod, nil), []string{"line 8", "second document"}},
		"unlisted region":      {prodWith("    regions: [One, Two]", vars{"OS_REGION_NAME": "one"}), []string{`"one" (OS_REGION_NAME)`, "line 8", `"One", "Two"`}},
		"values beside name":   {prodWith("    regions: [{name: One, interface: admin}]", nil), []string{"line 8", "under values"}},
		"SAML":                 {prodWith("    auth_type: v3samlpassword", nil), []string{`"v3samlpassword"`, "line 8", "application credential", "token"}},
		"interface":            {openrc(vars{"OS_INTERFACE": "private"}), []string{"OS_INTERFACE", "public, internal or admin"}},
		"no password":          {openrc(vars{"OS_PASSWORD": ""}), []string{"OS_PASSWORD"}},
		"no user":              {openrc(vars{"OS_USERNAME": ""}), []string{"OS_USERNAME", "user_name argument"}},
		"no token":             {openrc(vars{"OS_AUTH_TYPE": "v3token"}), []string{"OS_TOKEN"}},
		"no secret":            {openrc(nil).and(Options{ApplicationCredentialID: "a1"}), []string{"OS_APPLICATION_CREDENTIAL_SECRET"}},
		"two credentials":      {openrc(nil).and(Options{Password: secret, Token: secret}), []string{"keep one"}},
		"domain scope":         {openrc(vars{"OS_PROJECT_ID": "", "OS_DOMAIN_NAME": "corp"}), []string{"OS_DOMAIN_NAME", "not a project", "OS_PROJECT_NAME"}},
		"no scheme":            {openrc(vars{"OS_AUTH_URL": "127.0.0.1:5000"}), []string{"OS_AUTH_URL", "https://"}},
		"password in address":  {openrc(vars{"OS_AUTH_URL": "http://ann:hush@127.0.0.1"}), []string{"OS_AUTH_URL", "without a user"}},
		"unfilled address":     {openrc(vars{"OS_AUTH_URL": "$URL/{region_name}"}), []string{"{region_name}, which is not set"}},
		"bad override":         {prodWith("    image_endpoint_override: glance", nil), []string{"image_endpoint_override in", "line 8"}},
		"insecure":             {openrc(vars{"OS_INSECURE": "maybe"}), []string{"OS_INSECURE", "true or false"}},
		"missing CA":           {prodWith("    cacert: $ROOT/no.pem", nil), []string{"cacert in", "line 8", "cannot be read"}},
		"CA is not PEM":        {prodWith("    cacert: $ROOT/work/clouds.yaml", nil), []string{"no PEM certificate"}},
		"broken inline key":    {openrc(nil).and(Options{CertFile: "-----BEGIN hush", KeyFile: "-----BEGIN hush"}), []string{"key argument", "matching pair"}},
	} {
		t.Run(name, func(t *testing.T) {
			cloud := newCloud(t)
			_, err := tt.open(t, cloud)
			wantError(t, err, tt.want...)
			if got := cloud.signIns(); len(got) > 0 {
				t.Errorf("signed in with %q", got)
			}
		})
	}
}
